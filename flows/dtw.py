"""The stages of the system `dtw`."""

from flows.acoustics import wire_acoustics
from flows.wiring import Pending, Wiring
from senone.text import is_marker
from tasks.dtw import train_templates


def wire_templates(wiring: Wiring) -> Pending:
    """The model, with its own vocabulary. Recordings of one word each are templates as they are, and need no GMM."""
    recipe, settings, aligns = wiring.recipe, wiring.recipe.dtw, _has_phrases(wiring, "train")
    settled = {
        "connected": (aligns or _has_phrases(wiring, "dev")) if settings.connected is None else settings.connected,
        "frame_step": settings.frame_step or (2 if aligns else 1),
    }
    return wiring.stage(
        "train/dtw",
        train_templates,
        **wiring.training_inputs("features"),
        vocabulary=wiring.vocabulary(),
        aligner=wire_acoustics(wiring, settings.aligner).model if aligns else None,
        lda=aligns and getattr(recipe, settings.aligner).transform != "deltas",
        settings=settings.model_copy(update=settled),
    )


def _has_phrases(wiring: Wiring, split: str) -> bool:
    return any(sum(not is_marker(word) for word in words) > 1 for words in wiring.sources.text[split].value.values())
