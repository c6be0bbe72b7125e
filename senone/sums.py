"""Statistics that add up to the same bits in any order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from senone.arrays import Floats, Ints

_UNIT = 2.0**16  # Leaves room for totals up to 1e14.


@dataclass(frozen=True)
class Sums:
    """Named arrays in fixed point. Integer addition is associative, so a total is the same with any number of workers.

    With `keys`, each array has one row a key, and addition matches rows by key.
    """

    arrays: dict[str, Ints]
    keys: Ints | None = None  # (rows,) sorted and distinct

    @classmethod
    def of(cls, keys: Ints | None = None, **arrays: ArrayLike) -> "Sums":
        return cls({name: np.rint(np.multiply(value, _UNIT)).astype(np.int64) for name, value in arrays.items()}, keys)

    def __getitem__(self, name: str) -> Floats:
        return self.arrays[name] / _UNIT

    def __add__(self, other: "Sums") -> "Sums":
        if self.keys is None or other.keys is None:
            return Sums({name: array + other.arrays[name] for name, array in self.arrays.items()})
        keys = np.union1d(self.keys, other.keys)
        ours, theirs = np.searchsorted(keys, self.keys), np.searchsorted(keys, other.keys)
        totals: dict[str, Ints] = {}
        for name, array in self.arrays.items():
            total = totals[name] = np.zeros((len(keys), *array.shape[1:]), dtype=np.int64)
            total[ours] = array
            total[theirs] += other.arrays[name]
        return Sums(totals, keys)
