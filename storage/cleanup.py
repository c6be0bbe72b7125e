"""Removing what Senone made and no longer needs."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from senone.files import PARTIAL_SUFFIX, list_ahead, remove, walk, write_atomically
from senone.urls import Url, each_file, listing_once
from storage.digests import digest_of
from storage.promotion import CURRENT, MODELS, PREVIOUS
from storage.runs import RunRecord, Runs
from storage.workspace import KEY_LENGTH, MANIFEST, SCRATCH, Workspace, lock_of, read_manifest

_KEY = re.compile(f"[0-9a-f]{{{KEY_LENGTH}}}")
_DIGEST = re.compile("[0-9a-f]{32}")
_PARTIAL = re.compile(r"\.[0-9a-f]{32}" + re.escape(PARTIAL_SUFFIX))
_PINS = "pins"


class Removal(BaseModel):
    path: Path
    bytes: int


class Cleanup(BaseModel):
    dry_run: bool
    busy: bool = False  # A run is under way and may take up any artifact, so nothing was touched.
    removed: list[Removal] = []
    kept: int = 0

    def describe(self) -> str:
        if self.busy:
            return "A run is using the workspace, so nothing was removed."
        megabytes = sum(each.bytes for each in self.removed) / 1e6
        verb = "Would remove" if self.dry_run else "Removed"
        return f"{verb} {len(self.removed)} artifacts ({megabytes:.1f} MB); {self.kept} are in use."


def pin(workspace: Workspace, user: str, folder: Path) -> None:
    """Keep `folder`, if it is in this workspace, until the same user pins another."""
    path = workspace.root / _PINS / digest_of(user)
    if folder.is_relative_to(workspace.root):
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, os.fsencode(folder.relative_to(workspace.root)))
    else:
        path.unlink(missing_ok=True)


def clean_up(workspace: Workspace, keep: int = 1, days: float = 0, dry_run: bool = False) -> Cleanup:
    """Keep the newest `keep` runs of each system on each corpus, all runs of the last `days`, and promoted models."""
    runs, result = Runs(workspace), Cleanup(dry_run=dry_run)
    with runs.gate(), listing_once():
        if runs.any_live():
            return Cleanup(dry_run=dry_run, busy=True)
        list_ahead(workspace.root / "artifacts")
        used, resumable_since = _in_use(runs, keep, days)
        recorded = {runs.stage_folder(stage) for record in runs.all() for stage in record.stages}
        for folder in _our_folders(workspace):
            # A killed run had no chance to record what it made.
            if folder in used or (folder not in recorded and _changed(folder) >= resumable_since):
                result.kept += 1
                continue
            paths = _our_files(folder)
            result.removed.append(Removal(path=folder, bytes=sum(map(_size, paths))))
            if not dry_run:
                _remove(folder, paths)
    return result


def _in_use(runs: Runs, keep: int, days: float) -> tuple[set[Path], float]:
    root, records = runs.workspace.root, runs.all()
    kept = _kept_runs(records, keep, datetime.now(UTC) - timedelta(days=days))
    used = {runs.stage_folder(stage) for record in kept for stage in record.stages}
    # Hypotheses are small, and `senone compare` needs them.
    used |= {runs.stage_folder(stage) for each in records for stage in each.stages if stage.name.startswith("score/")}
    used |= {(root / name).resolve() for name in (CURRENT, PREVIOUS)}
    pins = [root / os.fsdecode(path.read_bytes()) for path in (root / _PINS).glob("*") if _DIGEST.fullmatch(path.name)]
    used |= {*pins, *(path.parent for path in pins)}  # A combination's member lies within it.
    starts = [record.started.timestamp() for record in kept if record.state != "completed"]
    return used, min(starts, default=float("inf"))


def _kept_runs(records: list[RunRecord], keep: int, since: datetime) -> list[RunRecord]:
    """Unfinished runs are kept, so that they can resume, until their systems have been trained on their corpus."""
    completed: Counter[tuple[str, str]] = Counter()
    kept = []
    for record in records:
        subjects = [(record.parameters["corpus"], system) for system in record.parameters["systems"]]
        limit = keep if record.state == "completed" else min(keep, 1)
        if record.started >= since or any(completed[subject] < limit for subject in subjects):
            kept.append(record)
        if record.state == "completed":
            completed.update(subjects)
    return kept


def _our_folders(workspace: Workspace) -> Iterator[Path]:
    """Links inside are not followed, and a folder needs both a name and a content of Senone's."""
    for parent, names, _ in walk(workspace.root / "artifacts"):
        names.sort()
        for name in [name for name in names if _KEY.fullmatch(name)]:
            names.remove(name)
            folder = parent / name
            if not folder.is_symlink() and ((folder / MANIFEST).exists() or (folder / SCRATCH).is_dir()):
                yield folder
    for folder in sorted((workspace.root / MODELS).glob("*")):
        promoted = _DIGEST.fullmatch(folder.name) and (folder / MANIFEST).exists()
        if not folder.is_symlink() and (promoted or _PARTIAL.fullmatch(folder.name)):
            yield folder


def _our_files(folder: Path) -> list[Path]:
    """A file that someone else put beside a commit stays. The manifest is last, so a killed clean-up can go on."""
    if (artifact := read_manifest(folder)) is None:
        return sorted(folder.iterdir(), key=lambda path: path.name in (MANIFEST, SCRATCH))
    listed = [folder / name for name in artifact.sizes]
    ours = [path for path in listed if path.parent.resolve().is_relative_to(folder.resolve())]
    ours += [path for path in folder.iterdir() if _PARTIAL.fullmatch(path.name)]
    return [path for path in (*ours, folder / SCRATCH, folder / MANIFEST) if path.exists()]


def _changed(folder: Path) -> float:
    """A store's folders have no time of their own, and its times may be cut to whole seconds."""
    if isinstance(folder, Url):
        return max(status.st_mtime for status in folder.tree().values()) + 1
    return folder.stat().st_mtime


def _size(path: Path) -> int:
    inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else [path]
    return sum(each.lstat().st_size for each in inside if not each.is_dir())


def _remove(folder: Path, paths: list[Path]) -> None:
    for group in (paths[:-2], paths[-2:-1], paths[-1:]):  # The last two are what makes it known as ours.
        each_file(remove, group)
    for parent in sorted({folder, *(path.parent for path in paths)}, reverse=True):
        with suppress(OSError):
            parent.rmdir()
    remove(lock_of(folder))
