"""Network and training sizes that follow the amount of data."""

from dataclasses import dataclass

import numpy as np

from senone.neural.settings import NeuralSettings

# Training frames, and the width, epochs and targets a batch that suit them on a CPU. Other amounts are interpolated.
_ANCHORS = np.array(
    [
        (6e4, 128, 10, 256),
        (2.3e5, 224, 20, 512),
        (1.8e6, 384, 8, 1024),
        (3.6e7, 1024, 6, 4096),
    ]
)
_MIN_UPDATES = 500  # A tiny corpus gets more epochs to make up this many,
_MAX_EPOCHS = 40  # within reason.
_SHARED_CHUNK_TARGETS = 16
_UNSHARED_CHUNK_TARGETS = 4  # Where no work is shared, short chunks cost nothing and make more varied batches.


@dataclass(frozen=True)
class Sizes:
    width: int
    epochs: int
    chunk_targets: int
    batch_chunks: int


def choose_sizes(settings: NeuralSettings, num_frames: int) -> Sizes:
    """The sizes that the settings give, and for the rest those that suit `num_frames` of training data."""
    amounts, *columns = np.log(_ANCHORS.T)
    width, epochs, batch = (float(np.exp(np.interp(np.log(num_frames), amounts, column))) for column in columns)
    batch = settings.batch_targets or batch
    updates_per_epoch = num_frames / settings.frame_step / batch
    shares_work = any(len(offsets) > 1 for offsets in settings.layer_contexts()[1:])
    chunk = settings.chunk_targets or (_SHARED_CHUNK_TARGETS if shares_work else _UNSHARED_CHUNK_TARGETS)
    return Sizes(
        width=settings.width or 32 * round(width / 32),
        epochs=settings.epochs or round(max(epochs, min(_MIN_UPDATES / updates_per_epoch, _MAX_EPOCHS))),
        chunk_targets=chunk,
        batch_chunks=max(2, round(batch / chunk)),  # Batch normalisation needs two values.
    )
