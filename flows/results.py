"""What a training run returns, and `--json` prints."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flows.costs import costs_of
from flows.names import split_name
from storage.runs import StageRecord
from storage.workspace import Artifact


class SplitResult(BaseModel):
    error_rate: float
    interval: tuple[float, float]
    character_error_rate: float
    oracle_error_rate: float
    substitutions: int
    deletions: int
    insertions: int
    words: int
    hypotheses: Path
    references: Path
    details: Path


class SystemResult(BaseModel):
    model: Path
    decoder: str
    lm_weight: float
    word_penalty: float
    rescored: bool = False  # Otherwise its only language model is that of the first pass.
    shares: dict[str, float] = {}  # Of a combination's members.
    parameters: int
    training_seconds: float
    real_time_factor: float
    dev: SplitResult
    test: SplitResult


class Promotion(BaseModel):
    system: str
    model: Path
    promoted: bool
    error_rate: float  # Both on today's dev set,
    incumbent_error_rate: float | None = None
    utterances_left_out: int = 0  # but for these, which one of the two was trained on.

    def describe(self) -> str:
        if not self.utterances_left_out:
            return self._outcome()
        if self.incumbent_error_rate is None:
            return f"{self._outcome()} It was not compared with the incumbent: all of dev was training audio for one."
        return f"{self._outcome()} Dev utterances left out as the training audio of one: {self.utterances_left_out:,}."

    def _outcome(self) -> str:
        candidate = f"{self.system} ({self.error_rate:.2%} WER on dev)"
        if self.incumbent_error_rate is None:
            return f"{candidate} is {'now' if self.promoted else 'already'} {self.model}."
        incumbent = f"the incumbent ({self.incumbent_error_rate:.2%})"
        if self.promoted:
            return f"{candidate} replaces {incumbent} as {self.model}."
        return f"{candidate} is worse than {incumbent}, which stays as {self.model}."


class RunResult(BaseModel):
    run: str
    run_id: str
    systems: dict[str, SystemResult]
    stages: list[StageRecord]
    corpus: dict[str, Any]
    perplexity: dict[str, float]  # Of each language model, on dev.
    warnings: list[str]
    report: Path | None = None
    promotion: Promotion | None = None


def system_result(name: str, artifacts: dict[str, Artifact]) -> SystemResult:
    def split_result(score: Artifact) -> SplitResult:
        files = {"hypotheses": "hypotheses.txt", "references": "references.txt", "details": "score.json"}
        return SplitResult.model_validate(score.summary | {field: score.path / file for field, file in files.items()})

    return SystemResult(
        model=artifacts[f"model/{name}"].path,
        decoder=artifacts[f"decode/{name}/test"].summary["engine"],
        rescored=bool(split_name(name)[1]),
        **artifacts[f"tune/{name}"].summary,
        **costs_of(name, artifacts)._asdict(),
        dev=split_result(artifacts[f"score/{name}/dev"]),
        test=split_result(artifacts[f"score/{name}/test"]),
    )
