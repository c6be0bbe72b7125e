"""`current`: a link to a copy of the promoted model, which nothing that happens to the artifacts can touch."""

import shutil
import uuid
from pathlib import Path

from filelock import FileLock

from senone.errors import InputError
from senone.files import PARTIAL_SUFFIX, replacing
from storage.workspace import MANIFEST, Artifact, Workspace, read_artifact

CURRENT, PREVIOUS, MODELS = "current", "previous", "models"


def promotion_lock(workspace: Workspace) -> FileLock:
    """Held from reading the incumbent until it is replaced, so that no model replaces one that it has not beaten."""
    return FileLock(workspace.root / f"{CURRENT}.lock")


def current_model(workspace: Workspace) -> Artifact | None:
    """None if there is none, or it is damaged."""
    return read_artifact((workspace.root / CURRENT).resolve())


def promote(workspace: Workspace, model: Artifact) -> Path:
    """Each step is one rename, so whenever this is killed, `current` is the old model or the new, and whole."""
    models, current = workspace.root / MODELS, workspace.root / CURRENT
    for link in (current, workspace.root / PREVIOUS):
        if link.exists() and read_artifact(link.resolve()) is None:
            raise InputError(
                f"{link} is not a model as it was promoted: it was edited, damaged or put there by hand. "
                "It stays as it is. Move it away to let promotion go on."
            )
    copy = models / model.digest
    if read_artifact(copy) is None:
        partial = models / f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
        for name in (*model.sizes, MANIFEST):
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(model.path / name, partial / name)
        if read_artifact(partial) is None:
            raise OSError(f"{model.path} was damaged while it was being copied.")
        shutil.rmtree(copy, ignore_errors=True)
        partial.rename(copy)
    for name in (CURRENT, PREVIOUS):
        # A copy of a workspace may have folders where the links were.
        if (link := workspace.root / name).exists() and not link.is_symlink():
            kept = link.rename(models / f"{name}-{uuid.uuid4().hex[:8]}")
            _link(link, kept)
    if current_model(workspace) and current.resolve() != copy:
        _link(workspace.root / PREVIOUS, current.resolve())
    _link(current, copy)
    return current


def _link(link: Path, target: Path) -> None:
    with replacing(link) as partial:
        inside = target.is_relative_to(link.parent)
        partial.symlink_to(target.relative_to(link.parent) if inside else target, target_is_directory=True)
