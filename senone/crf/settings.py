"""Settings of the conditional random field."""

from pydantic import FiniteFloat, PositiveFloat, PositiveInt

from senone.attributes.settings import Inputs
from senone.settings import Settings


class CrfSettings(Settings):
    """A linear-chain CRF over monophones, whose state features are the attribute networks' posteriors."""

    inputs: Inputs = "combined"
    """The posteriors of `phones`, those of `phonological` features, or both."""
    components: PositiveInt | None = None
    """Take this many of Tandem's principal components in place of the raw posteriors."""
    transitions: bool = True
    """Let the score of a change of phone depend on the features before and after it."""
    extras: tuple[str, ...] = ()
    """More features: any of `pitch`, `stress` and `rate`, and those that installed packages add."""
    iterations: PositiveInt = 25
    """Most steps of L-BFGS."""
    l2: PositiveFloat = 1
    """The precision of the Gaussian prior of the state weights and the biases."""
    transition_l2: PositiveFloat = 30
    """The same for the transition features. They are many, and each is seen only once a phone."""
    phone_bonus: FiniteFloat = 1.5
    """What the search adds for each phone, in nats. It counts just one placing of a phone's ends, and so drops some."""
    max_hours: PositiveFloat | None = 4
    """Train on about this much speech at most, spread over all speakers. Empty: all of it."""
