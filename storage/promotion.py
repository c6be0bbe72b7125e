"""`current`: a link to a copy of the promoted model, which nothing that happens to the artifacts can touch."""

import shutil
import uuid
from contextlib import AbstractContextManager
from pathlib import Path

from senone.errors import InputError
from senone.files import PARTIAL_SUFFIX, copy_file, move, remove, replacing
from senone.urls import Url
from storage.locks import confirm, holding
from storage.workspace import MANIFEST, Artifact, Workspace, lock_of, read_artifact

CURRENT, PREVIOUS, MODELS = "current", "previous", "models"


def promotion_lock(workspace: Workspace) -> AbstractContextManager[None]:
    """Held from reading the incumbent until it is replaced, so that no model replaces one that it has not beaten."""
    return holding(lock_of(workspace.root / CURRENT))


def current_model(workspace: Workspace) -> Artifact | None:
    """None if there is none, or it is damaged."""
    return read_artifact((workspace.root / CURRENT).resolve())


def promote(workspace: Workspace, model: Artifact) -> Path:
    """Each step is atomic, so whenever this is killed, `current` is the old model or the new, and whole."""
    models, current = workspace.root / MODELS, workspace.root / CURRENT
    for link in (current, workspace.root / PREVIOUS):
        if link.exists() and read_artifact(link.resolve()) is None:
            raise InputError(
                f"{link} is not a model as it was promoted: it was edited, damaged or put there by hand. "
                "It stays as it is. Move it away to let promotion go on."
            )
    copy = models / model.digest
    if read_artifact(copy) is None:
        _copy(model, copy)
    confirm(lock_of(current))
    for name in (CURRENT, PREVIOUS):
        # A copy of a workspace may have folders where the links were.
        if (link := workspace.root / name).exists() and not link.is_symlink():
            move(link, kept := models / f"{name}-{uuid.uuid4().hex[:8]}")
            _link(link, kept)
    if current_model(workspace) and current.resolve() != copy:
        _link(workspace.root / PREVIOUS, current.resolve())
    _link(current, copy)
    return current


def _copy(model: Artifact, copy: Path) -> None:
    """A store cannot rename a folder. There it is enough that the manifest comes last."""
    partial = copy if isinstance(copy, Url) else copy.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    copy_one = copy_file if isinstance(copy, Url) else shutil.copy2
    remove(copy, ignore_errors=True)
    for name in (*model.sizes, MANIFEST):
        (partial / name).parent.mkdir(parents=True, exist_ok=True)
        copy_one(model.path / name, partial / name)
    if read_artifact(partial) is None:
        raise OSError(f"{model.path} was damaged while it was being copied.")
    if partial != copy:
        partial.rename(copy)


def _link(link: Path, target: Path) -> None:
    target = target.relative_to(link.parent) if target.is_relative_to(link.parent) else target
    if isinstance(link, Url):
        link.symlink_to(target)
        return
    with replacing(link) as partial:
        partial.symlink_to(target, target_is_directory=True)
