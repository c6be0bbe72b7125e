"""The learning rate: a warm-up, a linear fall, and a halving whenever held-out accuracy stalls."""

from collections.abc import Sequence

from senone.neural.settings import TrainingSettings

_FINAL_SHARE = 0.05


def learning_rate(settings: TrainingSettings, progress: float, accuracies: Sequence[float]) -> float:
    """The rate at `progress` (0 to 1) through training, given the held-out accuracy of each finished epoch."""
    if progress < settings.warm_up:
        share = progress / settings.warm_up
    else:
        share = 1 - (1 - _FINAL_SHARE) * (progress - settings.warm_up) / (1 - settings.warm_up)
    return settings.learning_rate * share * 0.5 ** _stalls(accuracies, settings.patience)


def _stalls(accuracies: Sequence[float], patience: int | None) -> int:
    best, waited, stalls = -1.0, 0, 0
    for accuracy in accuracies:
        waited = 0 if accuracy > best else waited + 1
        best = max(best, accuracy)
        if waited == patience:
            waited, stalls = 0, stalls + 1
    return stalls
