"""Settings of the neural language model."""

from pydantic import Field, PositiveFloat, PositiveInt

from senone.neural.settings import Optimizer, TrainingSettings


class RnnLmSettings(TrainingSettings):
    """An LSTM over words, whose input and output share one table. A size left unset follows the amount of text."""

    effort: float = Field(default=1, ge=0.01, le=1000)
    """Multiplies the time that training takes, through the width and the epochs where those are unset."""
    width: PositiveInt | None = None
    """Units of the LSTM."""
    embedding: PositiveInt | None = None
    """Columns of the table of words."""
    max_words: PositiveInt | None = None
    """The most words with a row of their own. The rest, and those that occur once, share a row."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The share of the LSTM's inputs and outputs that is dropped."""
    batch_words: PositiveInt | None = None
    """Words in one update."""
    held_out: float = Field(default=0.05, gt=0, le=0.5)
    """The share of the sentences that steers the learning rate instead, up to about 5,000 words."""
    epochs: PositiveInt | None = None
    """Passes over the text."""
    optimizer: Optimizer = "muon"
    """`muon` orthogonalises the updates of hidden layers. Plain `sgd` needs a learning rate a hundred times higher."""
    learning_rate: PositiveFloat = 0.02
    """The peak, reached after the warm-up. It then falls linearly."""
    warm_up: float = Field(default=0.02, ge=0, lt=1)
    """The share of training over which the learning rate rises."""
    weight_decay: float = Field(default=0.02, ge=0)
    """Shrinks the weight matrices by this times the learning rate in each update."""
    averaging: float = Field(default=0.05, ge=0, le=0.5)
    """The model is an average of the weights over about this last share of training. 0: the last weights."""
