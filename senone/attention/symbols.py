"""The integer ids of this package, beside those of `senone.hmm.phones`.

symbol    What the generator says: `2 * base + 1` for the last phone of a word, and `2 * base` for any other.
position  One output of the encoder, which stands for `subsampling` frames.
class     What the encoder hears at a position: `PARTS * base + part`, for the part of the phone that it lies in.
"""

from senone.arrays import Ints
from senone.hmm.phones import ALONE, LAST, POSITIONS, SILENCE

END = 2 * SILENCE + 1  # Pauses are not said, so silence is free to stand for the end of a sentence.
PARTS = 3
PAUSE = PARTS * SILENCE


def symbols_of(phones: Ints) -> Ints:
    bases, places = divmod(phones, POSITIONS)
    return 2 * bases + ((places == ALONE) | (places == LAST))


def num_classes(num_phones: int) -> int:
    return PARTS * num_phones
