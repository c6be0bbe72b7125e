"""What a training run returns, and `--json` prints."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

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
    dev: SplitResult
    test: SplitResult


class Promotion(BaseModel):
    system: str
    model: Path
    promoted: bool
    error_rate: float  # Both on today's dev set.
    incumbent_error_rate: float | None = None

    def describe(self) -> str:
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
    perplexity: dict[str, float]  # Of each n-gram model, on dev.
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
        **artifacts[f"tune/{name}"].summary,
        dev=split_result(artifacts[f"score/{name}/dev"]),
        test=split_result(artifacts[f"score/{name}/test"]),
    )
