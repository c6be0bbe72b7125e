import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest

_LIMIT_SECONDS = 900  # For one test with its fixtures: many times what any takes.


def pytest_runtest_setup():
    """A test that hangs fails instead. The alarm repeats, because tidying up after it may hang too."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"Still not done after {_LIMIT_SECONDS} s."))
    signal.setitimer(signal.ITIMER_REAL, _LIMIT_SECONDS, 30)


def pytest_runtest_logfinish():
    signal.setitimer(signal.ITIMER_REAL, 0)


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
