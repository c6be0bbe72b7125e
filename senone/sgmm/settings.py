"""Settings of the subspace GMM."""

from pathlib import Path

from pydantic import Field

from senone.settings import Settings


class SgmmSettings(Settings):
    """The subspace GMM. Sizes left empty follow the amount of speech."""

    shared: Path | None = None
    """The folder of an earlier `sgmm` model, of any corpus or language, whose shared part this one starts from. That
    sets `gaussians`, `phonetic_dimension` and `speaker_dimension`."""
    update_shared: bool = True
    """Adapt the part that comes from `shared` to this corpus. Otherwise only the senones' own parameters are learnt."""
    senones: int | None = Field(default=None, ge=1)
    """Most leaves of the tree."""
    gaussians: int | None = Field(default=None, ge=1, le=4096)
    """Most Gaussians in the background model, and so in each substate."""
    substates: int | None = Field(default=None, ge=1)
    """Most substates, over all senones. Each senone has at least one."""
    phonetic_dimension: int | None = Field(default=None, ge=1, le=100)
    """The length of a substate's vector."""
    speaker_dimension: int | None = Field(default=None, ge=0, le=100)
    """The length of a speaker's vector. By default it follows the number of speakers."""
    selected: int = Field(default=10, ge=1, le=100)
    """A frame is scored with at most this many Gaussians: those that the background model finds likeliest."""
    selection_beam: float = Field(default=8, gt=0)
    """Nor is a Gaussian selected whose log-likelihood is this far below the best one's."""
    iterations: int = Field(default=24, ge=2)
    """Passes over the data. They take turns to update the shared part and the substates."""
