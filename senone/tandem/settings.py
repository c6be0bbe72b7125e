"""Settings of the Tandem system."""

from typing import Literal

from pydantic import Field, PositiveInt

from senone.attributes.settings import Inputs
from senone.gmm.settings import GmmSettings


class TandemSettings(GmmSettings):
    """Triphone GMMs on the principal components of the attribute networks' outputs."""

    inputs: Inputs = "phones"
    """The outputs for `phones`, those for `phonological` features, or both."""
    outputs: Literal["linear", "log"] = "log"
    """What goes into each softmax, or the logs of the posteriors. Posteriors themselves are too skewed for a GMM."""
    components: PositiveInt | None = 39
    """How many principal components are kept. Empty: all."""
    transform: Literal["deltas", "lda"] = "deltas"
    """What follows PCA: deltas, or spliced frames through LDA and MLLT."""
    delta_order: int = Field(default=1, ge=0, le=4)
    """For `deltas`."""
    adaptation: Literal["none", "fmllr"] = "none"
    """A transform for each speaker, in training and between two passes of decoding."""
    variance_floor: float = Field(default=0.3, gt=0)
    """The least variance, as a share of that of all frames. The networks are surer of train than of other speech."""
