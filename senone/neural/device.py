"""Choosing between the CPU and a GPU."""

import logging
import os
import re
from collections.abc import Sequence
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from senone.errors import InputError
from senone.neural.settings import DeviceName

logger = logging.getLogger(__name__)


def prefer_fast_products() -> None:
    """Call before the first matrix product. The MKL in torch 1 runs AMD cores at a third of their speed otherwise."""
    if get_host_cpu_name().startswith("znver"):
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", "5")


def choose_device(name: DeviceName) -> torch.device:
    """The device to train on. `auto` says why it passes over a GPU; `cuda` refuses to fall back."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"device is cuda, but torch {torch.__version__} finds no GPU. Set device to auto or cpu.")
    major, minor = torch.cuda.get_device_capability()
    if torch.version.hip or can_drive(torch.cuda.get_arch_list(), (major, minor)):
        return torch.device("cuda")
    problem = (
        f"torch {torch.__version__} cannot drive the {torch.cuda.get_device_name()} (sm_{major}{minor}): it was built "
        f"for {', '.join(torch.cuda.get_arch_list())}. Install a build of torch that lists this GPU."
    )
    if name == "cuda":
        raise InputError(problem)
    logger.warning("Training on the CPU. %s", problem)
    return torch.device("cpu")


def can_drive(architectures: Sequence[str], capability: tuple[int, int]) -> bool:
    """Whether code compiled for names such as `sm_86` runs on a GPU: the same major version, and no later minor."""
    built = (re.fullmatch(r"sm_(\d+)(\d)[a-z]?", architecture) for architecture in architectures)
    return any(match and int(match[1]) == capability[0] and int(match[2]) <= capability[1] for match in built)


@cache
def multiplies_bfloat16(device: torch.device) -> bool:
    """Whether the hardware does. Where torch has to emulate it, float32 is many times faster."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(get_host_cpu_features().get("avx512bf16")) and torch.backends.mkldnn.is_available()


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 products where the hardware has them. Unlike float16, it needs no loss scaling."""
    enabled = wanted and multiplies_bfloat16(device)
    # For a GPU without bfloat16, older torch refuses even an autocast that is off.
    return torch.autocast(device.type if enabled else "cpu", dtype=torch.bfloat16, enabled=enabled)
