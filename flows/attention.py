"""The stages of the attention-based recogniser."""

from flows.acoustics import wire_acoustics
from flows.wiring import Pending, Wiring
from senone.attention.settings import AttentionSearchSettings
from tasks.attention import set_search, train_attention


def wire_attention(wiring: Wiring) -> Pending:
    settings = wiring.recipe.attention
    trained = wiring.stage(
        "train/attention",
        train_attention,
        **wiring.training_inputs("fbank"),
        alignments=wire_acoustics(wiring, wiring.recipe.alignments or settings.teacher).model,
        settings=settings.model_copy(update={"search": AttentionSearchSettings()}),
    )
    return wiring.stage("search/attention", set_search, trained=trained, settings=settings.search)
