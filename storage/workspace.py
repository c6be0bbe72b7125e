"""The workspace: the authority on what is done.

workspace.json                          the format's version
artifacts/STAGE/KEY/                    a stage's files, never changed once committed
artifacts/STAGE/KEY/_manifest.json      written last: the commit
artifacts/STAGE/KEY/_scratch/           checkpoints, until the commit
runs/ID.json                            what each run was asked, and what it used
models/DIGEST/, current, previous       promoted models, and links to the last two
pins/NAME                               an artifact that something outside the workspace uses
"""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from senone.errors import InputError, StoreError
from senone.files import PARTIAL_SUFFIX, WORKSPACE_MARKER, remove, write_atomically
from senone.urls import Url, each_file, listing_once
from storage.digests import Spread, digest_of, file_digest
from storage.locks import confirm, holding

FORMAT_VERSION = 1
# The underscore makes Parquet readers pass these over, so an artifact's folder opens as a dataset.
MANIFEST, SCRATCH = "_manifest.json", "_scratch"
KEY_LENGTH = 20
_BEGUN = ".begun"  # In the scratch folder: a store has no empty folders.
_SMALL_BYTES = 1 << 20


class Identity(BaseModel, frozen=True):
    """All that a stage's result depends on."""

    stage: str
    code: str
    inputs: dict[str, Any]  # The digest of each input that is data, and the value of each that is a setting.

    @property
    def key(self) -> str:
        return digest_of([self.code, self.inputs])[:KEY_LENGTH]


class Artifact(BaseModel, frozen=True):
    """A reference to a stage's committed files."""

    identity: Identity
    digest: str  # Of the files' content. Later stages' keys hold this, so an unchanged result reruns nothing.
    sizes: dict[str, int]
    summary: dict[str, Any]
    seconds: float  # On the clock, which ran for other stages too.
    cpu_seconds: float = 0  # Of the flow and its workers. Zero if it was not measured.
    created: datetime
    path: Path = Field(exclude=True)  # Not stored, so that the workspace can move.

    @property
    def parts(self) -> list[Path]:
        """The Parquet shards, in order."""
        return [self.path / name for name in sorted(self.sizes) if name.startswith("part-")]

    @property
    def cost(self) -> float:
        """CPU seconds, or the clock's for a stage from before those were kept."""
        return self.cpu_seconds or self.seconds

    def is_intact(self) -> bool:
        """Whether the folder still holds this very commit."""
        found = read_artifact(self.path)
        return found is not None and found.created == self.created


def part_name(index: int) -> str:
    return f"part-{index:05d}.parquet"


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        marker = self.root / WORKSPACE_MARKER
        try:
            version = json.loads(marker.read_bytes())["format_version"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{marker} is not Senone's. Choose another folder for the workspace.") from None
        except (FileNotFoundError, NotADirectoryError):
            try:
                self.root.mkdir(parents=True, exist_ok=True)
                write_atomically(marker, json.dumps({"format_version": FORMAT_VERSION}))
            except OSError as error:
                raise InputError(f"Cannot make a workspace at {self.root}: {error.strerror}.") from None
        else:
            if version > FORMAT_VERSION:
                raise InputError(f"{self.root} was made by a newer Senone (format {version}). Upgrade.")

    @staticmethod
    def is_at(root: Path) -> bool:
        return (root.expanduser() / WORKSPACE_MARKER).is_file()

    @classmethod
    def existing(cls, root: Path) -> "Workspace":
        """For commands that only look or tidy, and so should never make one."""
        if not cls.is_at(root):
            raise InputError(f"{root} is not a Senone workspace. Name one with --workspace.")
        return cls(root)

    def folder(self, identity: Identity) -> Path:
        return self.root / "artifacts" / identity.stage / identity.key

    def find(self, identity: Identity) -> Artifact | None:
        """The committed artifact, unless one of its files is gone or changed."""
        return read_artifact(self.folder(identity))

    def artifacts(self, stage: str = "") -> list[Artifact]:
        """The whole artifacts of a stage, or of all whose names continue this one, newest first."""
        with listing_once():
            folders = [path.parent for path in (self.root / "artifacts" / stage).rglob(MANIFEST)]
            found = each_file(read_artifact, folders)
        return sorted(filter(None, found), key=lambda artifact: artifact.created, reverse=True)

    def lock(
        self, identity: Identity, while_waiting: Callable[[], None] = lambda: None
    ) -> AbstractContextManager[None]:
        """Keep other runs from doing the same work."""
        folder = self.folder(identity)
        folder.parent.mkdir(parents=True, exist_ok=True)
        return holding(lock_of(folder), while_waiting)

    def begin(self, identity: Identity, afresh: bool = False) -> Path:
        """An uncommitted folder, empty but for the checkpoints of an earlier attempt."""
        folder = self.folder(identity)
        confirm(lock_of(folder))
        (folder / MANIFEST).unlink(missing_ok=True)
        with listing_once():
            each_file(remove, [path for path in folder.glob("*") if afresh or path.name != SCRATCH])
        (folder / SCRATCH).mkdir(parents=True, exist_ok=True)
        (folder / SCRATCH / _BEGUN).write_bytes(b"")
        return folder

    def commit(
        self,
        identity: Identity,
        summary: dict[str, Any],
        seconds: float,
        spread: Spread = each_file,
        cpu_seconds: float = 0,
    ) -> Artifact:
        """In a store, `spread` digests the shards and other large files."""
        folder = self.folder(identity)
        with listing_once():
            paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != PARTIAL_SUFFIX)
            names = sorted(path.relative_to(folder) for path in paths)
            sizes = {name.as_posix(): (folder / name).stat().st_size for name in names if name.parts[0] != SCRATCH}
            large = [name for name, size in sizes.items() if name.startswith("part-") or size > _SMALL_BYTES]
            digests = _digests(folder, large, spread) if isinstance(folder, Url) else {}
            digests |= _digests(folder, sizes.keys() - digests.keys())
        artifact = Artifact(
            identity=identity,
            digest=digest_of(digests),
            sizes=sizes,
            summary=summary,
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            created=datetime.now(UTC),
            path=folder,
        )
        confirm(lock_of(folder))
        write_atomically(folder / MANIFEST, artifact.model_dump_json(indent=1))
        remove(folder / SCRATCH, ignore_errors=True)
        return read_artifact(folder) or artifact


def lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def read_manifest(folder: Path) -> Artifact | None:
    """What was committed in a folder, whatever has become of its files."""
    try:
        return Artifact(**json.loads((folder / MANIFEST).read_bytes()), path=folder)
    except (OSError, ValueError, TypeError):
        return None


def read_artifact(folder: Path) -> Artifact | None:
    """The artifact in a folder, if it is whole. Only files that were written to since the commit have to be read."""
    if (artifact := read_manifest(folder)) is None:
        return None
    try:
        with listing_once():
            found = {name: (folder / name).stat() for name in artifact.sizes}
            committed = (folder / MANIFEST).stat().st_mtime_ns
        if any(status.st_size != artifact.sizes[name] for name, status in found.items()):
            return None
        if any(status.st_mtime_ns > committed for status in found.values()):
            if digest_of(_digests(folder, artifact.sizes)) != artifact.digest:
                return None
            _touch(folder / MANIFEST)
    except OSError:
        return None
    return artifact


def _touch(path: Path) -> None:
    with suppress(OSError, StoreError):  # It only saves time.
        if isinstance(path, Url):
            path.write_bytes(path.read_bytes())
        else:
            os.utime(path)


def _digests(folder: Path, names: Iterable[str], spread: Spread = each_file) -> dict[str, str]:
    names = list(names)
    return dict(zip(names, spread(file_digest, [folder / name for name in names]), strict=True))
