"""A stage's key must change with any code of ours that the stage can run."""

import ast
from pathlib import Path

import pytest

from storage.digests import _PLUMBING, imported_modules

ROOT = Path(__file__).parent.parent.parent
PACKAGES = ("senone", "storage", "tasks", "flows")


def path_of(module):
    return ROOT.joinpath(*module.split(".")).with_suffix(".py")


def imports_of(module):
    """By Python's own parser, so in every form and at any depth."""
    for node in ast.walk(ast.parse(path_of(module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def stage_modules():
    paths = sorted(path for package in ("tasks", "flows") for path in (ROOT / package).rglob("*.py"))
    found = [path for path in paths if " job: Job," in path.read_text(encoding="utf-8").replace("(", " ")]
    return [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in found]


def test_the_stages_are_found():
    assert {"tasks.features", "tasks.gmm", "tasks.neural", "flows.report.stage"} <= set(stage_modules())


@pytest.mark.parametrize("stage", stage_modules())
def test_the_code_digest_covers_every_import(stage):
    covered = imported_modules(stage)
    imported = {name for module in covered for name in imports_of(module)}
    ours = {name for name in imported if name.partition(".")[0] in PACKAGES and path_of(name).is_file()}
    assert ours - covered <= _PLUMBING
