"""The recipe: every setting of a run."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ValidationError, model_validator

from flows.shipped_recipes import find_recipe
from senone.attention.settings import AttentionSettings
from senone.attributes.settings import AttributeSettings
from senone.corpus.records import Unit
from senone.corpus.settings import CorpusSettings
from senone.crf.settings import CrfSettings
from senone.dtw.settings import DtwSettings
from senone.errors import InputError
from senone.features.settings import CmvnSettings, FeatureSettings, FilterBankSettings
from senone.gmm.settings import GmmSettings, LdaSettings, MonoSettings, SatSettings
from senone.ivector.settings import IvectorSettings
from senone.language.settings import NgramSettings
from senone.lattice.settings import CombinationSettings, DecisionSettings, RescoringSettings
from senone.neural.settings import (
    BestSettings,
    BlstmSettings,
    ChainSettings,
    CnnSettings,
    DnnSettings,
    LowRateSettings,
    LstmSettings,
    TdnnSettings,
    Teacher,
)
from senone.rnnlm.settings import RnnLmSettings
from senone.search.settings import SearchSettings
from senone.sequence.settings import SequenceSettings
from senone.settings import Settings
from senone.sgmm.settings import SgmmSettings
from senone.tandem.settings import TandemSettings
from senone.text import read_lines
from senone.transfer.settings import AdaptSettings
from tasks.cluster_settings import ClusterSettings

DEFAULT_SYSTEMS = ("mono", "tri", "dnn", "tdnn")
DEFAULT_WORKSPACE = "senone-workspace"


class Recipe(Settings):
    """The defaults suit any corpus, because model sizes follow the amount of speech."""

    unit: Unit = "word"
    """What is recognised and scored. `phone` uses phone transcripts, or else each word's first pronunciation."""
    corpus: CorpusSettings = CorpusSettings()
    """Reading the corpus."""
    features: FeatureSettings = FeatureSettings()
    """Raw features of the GMM systems."""
    fbank: FilterBankSettings = FilterBankSettings()
    """Raw features of the neural systems."""
    cmvn: CmvnSettings = CmvnSettings()
    """Normalisation of both."""
    mono: MonoSettings = MonoSettings()
    """Monophones, from a flat start."""
    tri: GmmSettings = GmmSettings()
    """Tied triphones, from the alignments of `mono`."""
    lda: LdaSettings = LdaSettings()
    """LDA and MLLT, from the alignments of `tri`."""
    sat: SatSettings = SatSettings()
    """Speaker-adaptive training, from the alignments of `lda`."""
    sgmm: SgmmSettings = SgmmSettings()
    """The subspace GMM, from the features and alignments of `sat`."""
    alignments: Teacher | None = None
    """The system whose alignments the networks learn. Default: `tri` at the full frame rate, and else `sat`."""
    dnn: DnnSettings = DnnSettings()
    """The feed-forward network."""
    tdnn: TdnnSettings = TdnnSettings()
    """The time-delay network."""
    low_rate: LowRateSettings = LowRateSettings()
    """The HMMs of the networks below."""
    cnn: CnnSettings = CnnSettings()
    """The convolutional network."""
    lstm: LstmSettings = LstmSettings()
    """The recurrent network."""
    blstm: BlstmSettings = BlstmSettings()
    """The bidirectional recurrent network."""
    chain: ChainSettings = ChainSettings()
    """The factorised TDNN, trained by lattice-free MMI."""
    best: BestSettings = BestSettings()
    """The most accurate recipe."""
    attributes: AttributeSettings = AttributeSettings()
    """The networks whose posteriors `tandem` and `crf` read."""
    tandem: TandemSettings = TandemSettings()
    """Triphone GMMs on those posteriors."""
    crf: CrfSettings = CrfSettings()
    """A conditional random field on those posteriors."""
    attention: AttentionSettings = AttentionSettings()
    """The attention-based sequence generator."""
    dtw: DtwSettings = DtwSettings()
    """Template matching."""
    ivectors: IvectorSettings = IvectorSettings()
    """The i-vectors of the networks that take them."""
    sequence: SequenceSettings = SequenceSettings()
    """Boosted MMI and sMBR, for systems such as `sat+bmmi` and `tdnn+smbr`."""
    adapt: AdaptSettings = AdaptSettings()
    """Adapting a finished model to the corpus, with `--from MODEL`."""
    lm: NgramSettings = NgramSettings()
    """The n-gram model that is estimated when the corpus has no `lm.arpa`."""
    unknown_words: bool = True
    """Pass over words that a large vocabulary lacks, wherever the n-gram model expects its `<UNK>`."""
    search: SearchSettings = SearchSettings()
    """Decoding."""
    decision: DecisionSettings = DecisionSettings()
    """From lattices to words."""
    rescoring: RescoringSettings = RescoringSettings()
    """The larger n-gram model of systems such as `sat+ngram`."""
    rnnlm: RnnLmSettings = RnnLmSettings()
    """The neural language model of systems such as `best+rnnlm`."""
    combination: CombinationSettings = CombinationSettings()
    """The system `combined`, which joins the lattices of others."""
    cluster: ClusterSettings = ClusterSettings()
    """Workers on other machines."""

    @property
    def pitched(self) -> FilterBankSettings:
        """The raw features of a CRF that takes pitch."""
        return self.fbank.model_copy(update={"pitch": True})

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("frame_length", "frame_shift"):
            if getattr(self.features, name) != getattr(self.fbank, name):
                raise ValueError(f"features.{name} and fbank.{name} must be equal: networks learn the GMM's frames")
        return self


def load_recipe(path: Path | None, assignments: Sequence[str] = ()) -> Recipe:
    """The defaults, then the YAML file or shipped recipe, then `KEY=VALUE` assignments such as `tri.senones=500`."""
    path = path and find_recipe(path)
    lines = (line.replace("\xa0", " ") for _, line in read_lines(path)) if path else ()  # As web pages are copied.
    values = _parse("\n".join(lines), str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path}: a recipe is a mapping, such as `tri: {{senones: 500}}`")
    # A section whose keys are all commented out is empty.
    values = {key: value for key, value in values.items() if value is not None or key not in Recipe.model_fields}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as tri.senones=500")
        *parents, last = key.strip().split(".")
        section = values
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[last] = _parse(text, f"--set {key}")
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise InputError(
            "\n".join(_explain(each["loc"], each["type"], each["msg"]) for each in error.errors())
        ) from None


def _parse(text: str, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        raise InputError(
            f"{origin}:{error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{origin}: {error}") from None


def _explain(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = ".".join(map(str, location))
    if kind != "extra_forbidden":
        return f"Recipe{' key ' + key if key else ''}: {message.removeprefix('Value error, ')}"
    return (
        f"Recipe key {key} does not exist. The nearest is {difflib.get_close_matches(key, _keys(Recipe()), 1, 0)[0]}."
    )


def _keys(settings: BaseModel, prefix: str = "") -> list[str]:
    nested = [_keys(value, f"{prefix}{name}.") for name, value in settings if isinstance(value, BaseModel)]
    return [prefix + name for name, _ in settings] + [key for keys in nested for key in keys]
