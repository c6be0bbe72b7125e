"""A runner for testing the order of sums, and resuming."""

from benchmarks.in_process import InProcess


class Unreliable(InProcess):
    """It adds shards in reverse, and breaks down after so many `passes`."""

    def __init__(self, workspace, passes):
        super().__init__(workspace)
        self.passes = passes

    def total(self, function, shards, *arguments):
        if self.passes == 0:
            raise ConnectionError
        self.passes -= 1
        return super().total(function, shards[::-1], *arguments)
