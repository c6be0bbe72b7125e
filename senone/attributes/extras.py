"""Features of any kind, which the CRF takes beside the posteriors."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from senone.arrays import Floats
from senone.errors import InputError
from senone.features.context import moving_sum
from senone.features.settings import FeatureSettings
from senone.hmm.phones import GARBAGE

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "senone.crf_extras"
REACH = 50  # The frames to either side that an extra may depend on, if a stream is to hear what a file does.

_PHRASE, _SYLLABLE = REACH - 1, 6  # Frames to either side.
_PRIOR_FRAMES = 5  # Pulls the averages of next to no speech toward zero.
_USUAL_PHONE_FRAMES = 10


class Observations(NamedTuple):
    """One utterance, of at least one frame."""

    frames: Floats  # (T, settings.dimension) after CMVN
    settings: FeatureSettings
    phones: Floats  # (T, bases) posteriors


Extra = Callable[[Observations], Floats]  # Gives (T,) or (T, columns), best of about unit size.


def pitch(heard: Observations) -> Floats:
    """Voicing, log pitch and its change."""
    assert heard.settings.pitch
    return heard.frames[:, -3:]


def rate(heard: Observations) -> Floats:
    """Phones for every ten frames of speech, over the second around the frame."""
    return _USUAL_PHONE_FRAMES * _speech_mean(_changes(heard), heard, _PHRASE)


def stress(heard: Observations) -> Floats:
    """Its two acoustic marks: how much louder the syllable is than the phrase, and how much slower."""
    settings, speech = heard.settings, _speech(heard)
    level = heard.frames[:, : 1 if settings.energy or settings.kind == "mfcc" else settings.mel_bins].mean(axis=1)
    marks = level * speech, -_USUAL_PHONE_FRAMES * _changes(heard)
    return np.column_stack(
        [speech * (_speech_mean(mark, heard, _SYLLABLE) - _speech_mean(mark, heard, _PHRASE)) for mark in marks]
    )


BUILT_IN: dict[str, Extra] = {"pitch": pitch, "stress": stress, "rate": rate}


@cache
def find_extra(name: str) -> Extra:
    return BUILT_IN.get(name) or _entry_point(name).load()


def file_of_extra(name: str) -> Path:
    """The module that offers it, which may be compiled."""
    return Path(__file__ if name in BUILT_IN else inspect.getfile(import_module(_entry_point(name).module)))


def _entry_point(name: str) -> "EntryPoint":
    """Only installed packages can add one, so a recipe or a model cannot name other code to run."""
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        known = ", ".join([*BUILT_IN, *sorted(installed.names)])
        raise InputError(
            f"There is no extra feature {name!r} for the CRF. Choose among {known}, "
            f"or install the package that has it as an entry point of {ENTRY_POINTS}."
        )
    return installed[name]


def extra_columns(name: str, heard: Observations) -> Floats:
    """(T, columns) float32."""
    values = np.asarray(find_extra(name)(heard), dtype=np.float32)
    if values.ndim not in (1, 2) or len(values) != len(heard.frames) or not np.isfinite(values).all():
        raise InputError(f"The extra feature {name!r} must give finite numbers, one or a row for each frame.")
    return values.reshape(len(values), -1)


def _speech(heard: Observations) -> Floats:
    return heard.phones[:, GARBAGE + 1 :].sum(axis=1)


def _changes(heard: Observations) -> Floats:
    """(T,) the probability that has moved to other phones since the frame before. It sums to one over a boundary."""
    return np.abs(np.diff(heard.phones, axis=0, prepend=heard.phones[:1])).sum(axis=1) / 2


def _speech_mean(values: Floats, heard: Observations, reach: int) -> Floats:
    return moving_sum(values, reach) / (moving_sum(_speech(heard), reach) + _PRIOR_FRAMES)
