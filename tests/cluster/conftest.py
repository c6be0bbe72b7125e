import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest


@pytest.fixture(scope="session")
def need():
    """`need("sbatch", root=True)` skips the test on a machine that cannot run it."""

    def need(*programs, root=False):
        missing = [each for each in programs if not shutil.which(each)] + ["root"] * (root and os.geteuid() != 0)
        if missing:
            (pytest.fail if os.environ.get("SENONE_REQUIRE_CLUSTER") else pytest.skip)(f"Needs {', '.join(missing)}.")

    return need


class Processes(ExitStack):
    """They end with the block, the last one first."""

    def start(self, *command, **options):
        process = self.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.callback(self.stop, process)
        return process

    @staticmethod
    def stop(process):
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()


@pytest.fixture(scope="module")
def servers():
    with Processes() as processes:
        yield processes


@pytest.fixture
def processes():
    with Processes() as processes:
        yield processes
