"""What a worker that this run did not start goes through before its first piece of work."""

import ctypes
import hashlib
import logging
import os
import platform
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from senone.errors import InputError

_TRIM_BYTES, _MAP_BYTES = 256 << 20, 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

# Libraries read these as they load.
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # A thread that spins while it waits for another takes that one's core on a busy machine, and training crawls.
    "GOMP_SPINCOUNT": "10000",
    # Dask's own setting hands freed memory back at once, and every large temporary array then pays for page faults.
    "MALLOC_TRIM_THRESHOLD_": str(_TRIM_BYTES),
    "MALLOC_MMAP_THRESHOLD_": str(_MAP_BYTES),
}
_PACKAGES = ("senone", "storage", "tasks")
_LIBRARIES = (
    "distributed",
    "fsspec",
    "k2",
    "numba",
    "numpy",
    "pyarrow",
    "pydantic",
    "scipy",
    "soundfile",
    "soxr",
    "torch",
)
OTHER_CODE = (
    "Results are stored under the code that makes them. Install this version there, and start the worker again."
)


class Versions(NamedTuple):
    code: str  # A digest of all that workers run.
    libraries: tuple[tuple[str, str], ...]

    def unlike(self, expected: "Versions") -> str:
        """The libraries that differ, in words."""
        ours = dict(expected.libraries)
        return ", ".join(
            f"{name} {its} (here {ours.get(name)})" for name, its in self.libraries if its != ours.get(name)
        )


@cache
def own_versions() -> Versions:
    """As they were when first asked, for a process goes on with the code that it has loaded."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    for path in sorted(path for package in _PACKAGES for path in (root / package).rglob("[!.]*.py")):
        digest.update(path.read_text(encoding="utf-8").encode())
    libraries = [(name, _version(name)) for name in _LIBRARIES]
    return Versions(digest.hexdigest(), (("Python", ".".join(platform.python_version_tuple()[:2])), *libraries))


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "none"


@cache
def admit(expected: Versions) -> None:
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    if own_versions().code != expected.code:
        raise InputError(f"Senone's code differs on the worker {get_worker().name}. {OTHER_CODE}")
    if differences := own_versions().unlike(expected):
        logging.getLogger(__name__).warning("Has %s.", differences)
    os.environ.update(WORKER_ENVIRONMENT)
    threadpool_limits(1)  # For what is loaded already.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, _TRIM_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _MAP_BYTES)
