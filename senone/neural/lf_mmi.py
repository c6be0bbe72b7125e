"""The lattice-free MMI loss (Povey and others, 2016), on the CPU or a GPU."""

from typing import NamedTuple

import numba
import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from senone.arrays import Floats, Ints
from senone.neural.denominator import Denominator
from senone.neural.examples import Batch

LEAK = 0.02  # The denominator may start afresh at any frame with this weight, as chunks span several utterances.
SKIP = 1e-4  # The numerator may skip a phone with this weight, for speech too fast for the frame rate.
_FLOOR = 1e-12  # Of a likelihood, whose mean under the priors is one. No path is then impossible.


class _Sparse(NamedTuple):
    """A matrix whose products run through `embedding_bag`, which is fast on both devices and in every torch."""

    columns: Tensor
    offsets: Tensor
    weights: Tensor

    @classmethod
    def of(cls, matrix: csr_array, device: torch.device) -> "_Sparse":
        matrix = csr_array(matrix)
        arrays = (matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32), matrix.data.astype(np.float32))
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.columns, dense, self.offsets, mode="sum", per_sample_weights=self.weights, include_last_offset=True
        )


class DenominatorSums:
    """The forward-backward algorithm over the denominator, for all of a batch's chunks at once."""

    def __init__(self, denominator: Denominator, num_senones: int, device: torch.device) -> None:
        senones, steps, initial = denominator
        members = csr_array((np.ones(len(senones)), (senones, np.arange(len(senones)))), (num_senones, len(senones)))
        self._forward, self._backward = _Sparse.of(steps.T, device), _Sparse.of(steps, device)
        self._by_senone, self._by_state = _Sparse.of(members, device), _Sparse.of(members.T, device)
        self._initial = torch.from_numpy(initial).to(device)

    def __call__(self, likelihoods: Tensor) -> tuple[Tensor, Tensor]:
        """From (times, senones, chunks), each chunk's log total, and the senones' posteriors in the same memory."""
        # Each frame's alphas are divided by their total, which is folded into the likelihoods of the next.
        arriving, totals = [], []
        initial, ones = self._initial[:, None], torch.ones_like(self._initial)[None]
        alphas, total = initial.expand(-1, likelihoods.shape[2]), torch.ones_like(likelihoods[0, :1])
        for time, frame in enumerate(likelihoods):
            arriving.append((self._forward @ alphas).addmm_(initial, total, alpha=LEAK) if time else alphas)
            alphas = (self._by_state @ frame.mul_(1 / total)).mul_(arriving[-1])
            totals.append(total := ones @ alphas)
        betas = 1 / total
        for frame in reversed(likelihoods.unbind()):
            onward = (self._by_state @ frame).mul_(betas)
            betas = (self._backward @ onward).add_(initial.T @ onward, alpha=LEAK)
            frame.copy_(self._by_senone @ onward.mul_(arriving.pop()))
        return torch.cat(totals).log().sum(dim=0), likelihoods


class LatticeFreeMmi:
    """The loss of a batch: how much likelier all phone sequences are than the aligned one, plus a cross-entropy.

    The numerator leaves out the n-gram's weights, which hardly differ among its paths, so the loss may be negative.
    """

    def __init__(self, denominator: Denominator, log_priors: Floats, cross_entropy: float, boost: float = 0) -> None:
        """Rivals gain `boost` for each output at which they differ from the aligned phones, which asks for a margin."""
        self._boost = boost
        self._denominator, self._log_priors, self._cross_entropy = denominator, log_priors, cross_entropy
        self._sums: dict[torch.device, DenominatorSums] = {}

    def __call__(self, logits: Tensor, batch: Batch, senones: Ints) -> Tensor:
        """From (chunks, times, senones) logits. `senones` are those of the runs that the batch names."""
        logits = logits.transpose(0, 1)  # As they lie in memory.
        with torch.no_grad(), torch.autocast(logits.device.type, enabled=False):
            loss, gradient = self._differentiate(logits, batch, senones)
        surrogate = torch.dot(logits.flatten(), gradient.flatten())
        return surrogate + (loss - surrogate.detach())

    def _differentiate(self, logits: Tensor, batch: Batch, senones: Ints) -> tuple[Tensor, Tensor]:
        device = logits.device
        if device not in self._sums:
            self._sums[device] = DenominatorSums(self._denominator, logits.shape[2], device)
        times, chunks = (torch.from_numpy(each).to(device) for each in np.nonzero(~batch.real.T))
        posteriors, priors = logits.softmax(dim=2), torch.from_numpy(np.exp(self._log_priors)).to(device, logits.dtype)
        likelihoods = posteriors.transpose(1, 2).contiguous().div_(priors[:, None]).clamp_(min=_FLOOR)
        likelihoods[times, :, chunks] = 1  # Between utterances, so that those frames count for nothing.

        counts = (batch.latest - batch.earliest + 1).T
        allowed = senones.take(batch.earliest.T[:, :, None] + np.arange(counts.max()), mode="wrap")
        columns = torch.from_numpy(allowed).to(device)  # (times, chunks, the widest choice of runs)
        shares = likelihoods.transpose(1, 2).gather(2, columns).cpu().numpy().astype(np.float64)
        numerator = _numerator(shares, batch.earliest.T, counts)
        wanted = torch.from_numpy(shares * batch.real.T[:, :, None]).to(device, logits.dtype)
        cross_entropy = -(posteriors.gather(2, columns).clamp_(min=1e-30).log_() * wanted).sum()

        by_chunk = likelihoods.transpose(1, 2)
        for choice, share in zip(columns.split(1, dim=2), wanted.split(1, dim=2), strict=True):
            by_chunk.scatter_(2, choice, by_chunk.gather(2, choice) * (share * -self._boost).exp_())
        denominator, expected = self._sums[device](likelihoods)
        gradient = posteriors.mul_(self._cross_entropy).add_(expected.transpose(1, 2))
        gradient[times, chunks] = 0
        gradient.scatter_add_(2, columns, wanted * -(1 + self._cross_entropy))
        return denominator.sum() - numerator + self._cross_entropy * cross_entropy, gradient


@numba.njit(cache=True, nogil=True)
def _numerator(likelihoods: Floats, earliest: Ints, counts: Ints) -> float:
    """The log total of the paths through the aligned runs. (times, chunks, choices) likelihoods become posteriors.

    At each time a path is in one of `counts` runs, numbered from `earliest`.
    """
    times, chunks, width = likelihoods.shape
    alphas, betas, totals = np.empty((times, width)), np.empty((times, width)), np.empty(times)
    log_total = 0.0
    for chunk in range(chunks):
        frames, firsts, sizes = likelihoods[:, chunk], earliest[:, chunk], counts[:, chunk]
        for time in range(times):
            totals[time] = 0
            for run in range(sizes[time]):
                arriving = 1.0 if time == 0 else 0.0
                for source in range(sizes[time - 1] if time else 0):
                    arriving += alphas[time - 1, source] * _step(firsts[time] + run - firsts[time - 1] - source)
                alphas[time, run] = arriving * frames[time, run]
                totals[time] += alphas[time, run]
            for run in range(sizes[time]):
                alphas[time, run] /= totals[time]
            log_total += np.log(totals[time])
        for time in range(times - 1, -1, -1):
            for run in range(sizes[time]):
                onward = 1.0 if time == times - 1 else 0.0
                for target in range(sizes[time + 1] if time < times - 1 else 0):
                    weight = _step(firsts[time + 1] + target - firsts[time] - run) * frames[time + 1, target]
                    onward += weight * betas[time + 1, target] / totals[time + 1]
                betas[time, run] = onward
        for time in range(times):
            for run in range(width):
                frames[time, run] = alphas[time, run] * betas[time, run] if run < sizes[time] else 0
    return log_total


@numba.njit(cache=True, nogil=True)
def _step(runs: int) -> float:
    return 0.0 if runs < 0 else 1.0 if runs <= 1 else SKIP ** (runs - 1)
