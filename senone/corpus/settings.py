"""How a corpus is read."""

from pydantic import Field

from senone.settings import Settings


class CorpusSettings(Settings):
    """Options for reading a corpus and deriving what it lacks."""

    sample_rate: int | None = Field(default=None, ge=4000, le=96000)
    """The rate in Hz to train at. Default: the highest that nine tenths of the training audio reach, up to 16000."""

    dev_share: float = Field(default=0.1, gt=0, le=0.3)
    """The share of training speakers that become the dev set when the corpus has none."""

    test_share: float = Field(default=0.1, gt=0, le=0.3)
    """The share of training speakers that become the test set when the corpus has none."""

    max_seconds: float = Field(default=300.0, gt=0)
    """With a longer training recording, all over 40 s are cut into aligned utterances. A lower limit leaves out."""

    allow_commands: bool = False
    """Run the commands of a `wav.scp` that Senone does not understand, in a shell. Only for a corpus that you trust."""
