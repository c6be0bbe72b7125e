"""Fetches an archive, verifies it and unpacks it within limits."""

import hashlib
import http.client
import shutil
import tarfile
import urllib.request
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from senone.errors import InputError

MAX_ARCHIVE_BYTES = 2 * 10**9
MAX_UNPACKED_BYTES = 4 * 10**9
MAX_MEMBERS = 100_000
TIMEOUT_SECONDS = 60

Progress = Callable[[str, int, int | None], None]  # An archive's name, its bytes so far, and in all if known.


@dataclass(frozen=True)
class Archive:
    """A .tar.gz with one folder at its top."""

    url: str
    checksum: str  # "ALGORITHM:HEX"

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(archive: Archive, target: Path, mirror: str | None = None, progress: Progress | None = None) -> None:
    """Save the archive from its home, or from `mirror`: a web address or a folder that holds a file of its name."""
    place = f"{mirror.rstrip('/')}/{archive.name}" if mirror else archive.url
    algorithm, _, expected = archive.checksum.partition(":")
    digest, done = hashlib.new(algorithm, usedforsecurity=False), 0
    try:
        source, total = _open(place)
        with source, target.open("wb") as file:
            while block := source.read(1 << 18):
                done += len(block)
                if max(done, total or 0) > MAX_ARCHIVE_BYTES:
                    raise InputError(f"{place}: is over the limit of {MAX_ARCHIVE_BYTES:,} bytes")
                digest.update(block)
                file.write(block)
                if progress:
                    progress(archive.name, done, total)
    except (OSError, http.client.HTTPException, ValueError) as error:
        remedy = f"If you can get {archive.name} another way, give its folder with --mirror."
        raise InputError(f"{place}: cannot be fetched: {getattr(error, 'reason', error)}. {remedy}") from error
    if total and done < total:
        raise InputError(f"{place}: the download broke off after {done:,} of {total:,} bytes; try again")
    if digest.hexdigest() != expected:
        raise InputError(f"{place}: its {algorithm} checksum is {digest.hexdigest()} and should be {expected}")


def _open(place: str) -> tuple[BinaryIO, int | None]:
    if place.startswith(("http://", "https://")):
        response = urllib.request.urlopen(place, timeout=TIMEOUT_SECONDS)
        return response, response.length
    path = Path(place).expanduser()
    return path.open("rb"), path.stat().st_size


def unpack(path: Path, folder: Path) -> None:
    """Put the plain files under the archive's top folder into `folder`. Links and devices are never made."""
    unpacked = 0
    try:
        with tarfile.open(path, "r:gz") as archive:
            for count, member in enumerate(archive, 1):
                unpacked += member.size
                if count > MAX_MEMBERS or unpacked > MAX_UNPACKED_BYTES:
                    limits = f"{MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES:,} bytes"
                    raise InputError(f"{path.name}: unpacks to more than the limit of {limits}")
                name = PurePosixPath(member.name)
                if name.is_absolute() or ".." in name.parts or "\\" in member.name:
                    raise InputError(f"{path.name}: its member {member.name!r} lies outside the archive's folder")
                if member.isfile() and len(name.parts) > 1 and (content := archive.extractfile(member)):
                    target = folder.joinpath(*name.parts[1:])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        raise InputError(f"{path.name}: cannot be unpacked: {error}") from error
