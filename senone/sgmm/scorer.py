"""An SGMM as an acoustic scorer."""

from pathlib import Path
from typing import Literal, Self

import numba
import numpy as np
from pydantic import BaseModel, Field

from senone.arrays import Floats, Ints, rows_of
from senone.files import write_atomically
from senone.gmm.mixtures import Mixtures
from senone.sgmm.background import select
from senone.sgmm.model import Pairs, Shared, Subspace, Substates
from senone.tensors import load_record, save_record

BACKGROUND = "sgmm_background"
DESCRIPTION_FILE, SHARED_FILE, SUBSTATES_FILE = "sgmm.json", "sgmm_shared.safetensors", "sgmm_substates.safetensors"
_PROJECTED_FRAMES = 1024
_SUMMED_FRAMES = 16  # Their products with every substate stay in the cache.


class Description(BaseModel):
    format_version: Literal[1] = 1
    selected: int = Field(ge=1)
    selection_beam: float = Field(gt=0)
    scale: float = Field(default=1, gt=0)  # Of the scores.


class Sgmm:
    kind = "sgmm"
    subsampling = 1
    context = (0, 0)

    def __init__(self, description: Description, background: Mixtures, subspace: Subspace) -> None:
        self.description, self.background, self.subspace = description, background, subspace

    @property
    def num_parameters(self) -> int:
        arrays = (*self.subspace.shared, *self.subspace.substates[1:])
        return self.background.num_parameters + sum(array.size for array in arrays)

    def select(self, frames: Floats) -> Ints:
        return select(self.background, frames, self.description.selected, self.description.selection_beam)

    def scores(self, frames: Floats) -> Floats:
        """(T, D + P) frames with their speaker's vector, or (T, D) without, to (T, senones) log-likelihoods."""
        subspace = self.subspace
        table = np.zeros((len(frames), len(subspace.substates.offsets) - 1), dtype=np.float32)
        for start in range(0, len(frames), _PROJECTED_FRAMES):
            block, speaker = np.hsplit(frames[start : start + _PROJECTED_FRAMES], [subspace.dimension])
            pairs = subspace.pairs(subspace.inputs(block, speaker if speaker.size else 0), self.select(block))
            self._fill(table[start : start + _PROJECTED_FRAMES], pairs)
        return table

    def _fill(self, table: Floats, pairs: Pairs) -> None:
        offsets, _, vectors = self.subspace.substates
        owners, peaks, columns = rows_of(offsets), np.empty(len(table), np.float32), np.ascontiguousarray(vectors.T)
        products = np.empty((_SUMMED_FRAMES * self.description.selected, len(vectors)), dtype=np.float32)
        for first in range(0, len(table), _SUMMED_FRAMES):
            end = min(first + _SUMMED_FRAMES, len(table))
            directions = pairs.directions[pairs.offsets[first] : pairs.offsets[end]]
            np.matmul(directions, columns, out=products[: len(directions)])
            _sum_components(pairs, first, end, products, self.subspace.normalisers, owners, peaks, table)
        np.log(table, out=table)
        table += peaks[:, None]
        table *= self.description.scale

    def save(self, folder: Path) -> None:
        write_atomically(folder / DESCRIPTION_FILE, self.description.model_dump_json())
        self.background.save(folder, BACKGROUND)
        save_subspace(self.subspace.shared, self.subspace.substates, folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = Description.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
        return cls(description, Mixtures.load(folder, BACKGROUND), load_subspace(folder))


def save_subspace(shared: Shared, substates: Substates, folder: Path) -> None:
    save_record(shared, folder / SHARED_FILE)
    save_record(substates, folder / SUBSTATES_FILE)


def load_subspace(folder: Path) -> Subspace:
    return Subspace(load_record(Shared, folder / SHARED_FILE), load_record(Substates, folder / SUBSTATES_FILE))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sum_components(
    pairs: Pairs,
    first: int,
    end: int,
    products: Floats,
    normalisers: Floats,
    owners: Ints,
    peaks: Floats,
    table: Floats,
) -> None:
    """For these frames, each senone's density relative to a peak: the best that the frame's first Gaussian gives."""
    totals = np.empty(len(owners), dtype=np.float32)
    for frame in range(first, end):
        for pair in range(pairs.offsets[frame], pairs.offsets[frame + 1]):
            row, normaliser = products[pair - pairs.offsets[first]], normalisers[pairs.gaussians[pair]]
            if pair == pairs.offsets[frame]:
                peak = np.float32(-1e30)
                for substate in range(len(totals)):
                    density = row[substate] + normaliser[substate]
                    peak, totals[substate] = density if density > peak else peak, 0
                peaks[frame] = peak + pairs.bases[pair]
            shift = pairs.bases[pair] - peaks[frame]
            for substate in range(len(totals)):
                totals[substate] += _exp(row[substate] + normaliser[substate] + shift)
        sums = table[frame]
        for substate in range(len(totals)):
            sums[np.uint32(owners[substate])] += totals[substate]


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _exp(x: np.float32) -> np.float32:
    """Within 1e-4, between -80 and 80. It sets the bits of a power of two, and unlike exp it vectorises."""
    biased = min(max(x * np.float32(1.442695) + np.float32(127), np.float32(12)), np.float32(242))
    whole = np.int32(biased)
    rest = biased - np.float32(whole)
    cubic = np.float32(0.22606716) + rest * np.float32(0.07802452)
    cubic = np.float32(0.99992522) + rest * (np.float32(0.69583356) + rest * cubic)
    return cubic * np.int32(whole << 23).view(np.float32)
