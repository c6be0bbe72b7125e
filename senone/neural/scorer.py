"""A trained network as an acoustic scorer."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save

from senone.arrays import Floats
from senone.errors import InputError
from senone.neural.network import Architecture, Network

WEIGHTS_FILE = "network.safetensors"
DESCRIPTION_FILE = "network.json"
_BLOCK_ROWS = 1024  # Long recordings are scored in blocks that stay in the cache.
_LENGTH_STEP = 32  # oneDNN compiles a kernel for each new shape, so lengths are rounded up to a few.


class _Description(BaseModel):
    version: Literal[1] = 1
    architecture: Architecture
    scale: float = 1


class NetworkScorer:
    """Frames to per-state scores, on the CPU. The first and last frames are repeated as context."""

    kind = "network"

    def __init__(self, network: Network, log_priors: Floats, scale: float = 1) -> None:
        """`scale` brings the scores to the size of a GMM's, so that the same beams and LM weights suit them."""
        self.scale, self.subsampling = scale, network.architecture.subsampling
        self.context = (network.context[0], network.context[1] + self.subsampling - 1)
        self.network = network.cpu().eval().requires_grad_(False)
        self.log_priors = log_priors.astype(np.float32)  # (targets,)

    @property
    def num_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def scores(self, frames: Floats) -> Floats:
        """(frames, dim) to (rows, targets) log likelihoods, up to a constant a row: posteriors over priors."""
        scores = self.log_posteriors(frames)
        scores -= self.log_priors
        scores *= np.float32(self.scale)
        return scores

    def log_posteriors(self, frames: Floats) -> Floats:
        """(frames, dim) to (ceil(frames / subsampling), targets). A row is centred on its frames."""
        (before, after), step = self.network.context, self.subsampling
        result = np.empty((-(-len(frames) // step), len(self.log_priors)), np.float32)
        for start in range(0, len(result), _BLOCK_ROWS):
            block, centre = result[start : start + _BLOCK_ROWS], start * step + step // 2
            span = (len(block) + -len(block) % _LENGTH_STEP - 1) * step + 1
            rows = np.arange(centre - before, centre + span + after)
            inputs = torch.from_numpy(frames.take(rows, axis=0, mode="clip").astype(np.float32, copy=False))
            with torch.inference_mode():
                block[:] = self.network(inputs[None])[0, : len(block)].log_softmax(dim=1).numpy()
        return result

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {**self.network.state_dict(), "log_priors": torch.from_numpy(self.log_priors)}
        (folder / WEIGHTS_FILE).write_bytes(save(tensors))
        description = _Description(architecture=self.network.architecture, scale=self.scale)
        (folder / DESCRIPTION_FILE).write_text(description.model_dump_json() + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            description = _Description.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
            network = Network(description.architecture)
        except (OSError, ValidationError) as error:
            raise InputError(f"{folder / DESCRIPTION_FILE}: not a network that this version reads: {error}") from error
        try:
            tensors = load((folder / WEIGHTS_FILE).read_bytes())
            log_priors = tensors.pop("log_priors")
            network.load_state_dict(tensors)
        except (OSError, SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"{folder / WEIGHTS_FILE}: damaged, or another network's weights: {error}") from error
        return cls(network, log_priors.numpy(), description.scale)
