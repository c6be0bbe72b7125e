"""What a training run returns, and `--json` prints."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from storage.workspace import Artifact
from tasks.pipeline import StageRecord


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


class RunResult(BaseModel):
    systems: dict[str, SystemResult]
    stages: list[StageRecord]
    corpus: dict[str, Any]
    perplexity: dict[str, float]  # Of each n-gram model, on dev.
    warnings: list[str]
    report: Path | None = None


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
