"""Machines made of namespaces. They reach only each other, and share no folder but the installed software."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent.parent
PROGRAMS = ("ip", "unshare", "nsenter", "mount")
# These choose numerical kernels, and so the last bits of a result.
_KERNELS = {name: value for name, value in os.environ.items() if name.startswith(("OPENBLAS_", "MKL_", "NPY_"))}

# Software that is installed under a folder that is about to be hidden is opened first, and put back after.
_BOOT = """
set -e
hidden=$1; shift
for folder; do exec {handle}<"$folder"; handles+=("$handle"); done
for folder in /tmp "$hidden" /var/tmp /dev/shm; do mkdir -p "$folder"; mount -t tmpfs none "$folder"; done
for handle in "${handles[@]}"; do
  mkdir -p "$1"; mount --no-canonicalize --bind "/proc/self/fd/$handle" "$1"; shift
done
ip link set lo up
echo ready
read -r
"""


class Machine:
    """It has its own network, processes and /tmp. All its processes end with it, and it ends with this process."""

    def __init__(self, address, software=()):
        self.address = address
        isolation = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        kept = [CHECKOUT, sys.prefix, sys.base_prefix, *software]
        command = ["unshare", *isolation, "bash", "-c", _BOOT, "boot", tempfile.gettempdir(), *map(str, kept)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._started = []
        assert self._process.stdout.readline() == "ready\n"
        self._proc = Path("/proc", str(self._process.pid))
        self.tmp = self._proc / "root" / "tmp"  # Its /tmp, as the test sees it.

    def make_switch(self):
        self._ip("link", "add", "switch", "type", "bridge")
        self._bring_up("switch")

    def plug_in(self, other):
        port = f"port{other.address.rpartition('.')[2]}"
        self._ip("link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", str(other._process.pid))
        self._ip("link", "set", port, "master", "switch", "up")
        other._bring_up("eth0")

    def start(self, *command, environment=None, log=None):
        """With `log`, the output goes to that file in the machine's /tmp, and otherwise to pipes."""
        spaces = {"net": "net", "mount": "mnt", "pid": "pid_for_children"}
        entry = ["nsenter", *(f"--{option}={self._proc}/ns/{name}" for option, name in spaces.items())]
        plain = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": "/tmp", "LANG": "C.UTF-8"}
        output = (self.tmp / log).open("a") if log else subprocess.PIPE
        process = subprocess.Popen(
            [*entry, "env", "--chdir=/tmp", *map(str, command)],
            env=_KERNELS | plain | {"PYTHONPATH": str(CHECKOUT), "OMP_NUM_THREADS": "1"} | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            text=True,
            start_new_session=True,
        )
        if log:
            output.close()
        self._started.append(process)
        return process

    def run(self, *command, environment=None, check=True):
        process = self.start(*command, environment=environment)
        output, errors = process.communicate(timeout=600)
        assert not (check and process.returncode), errors
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def listens(self, port):
        tables = "".join(path.read_text() for path in (self._proc / "net").glob("tcp*"))
        return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in map(str.split, tables.splitlines()))

    def close(self):
        self._process.kill()
        for process in (self._process, *self._started):
            process.wait()

    def _bring_up(self, device):
        self._ip("address", "add", f"{self.address}/24", "dev", device)
        self._ip("link", "set", device, "up")

    def _ip(self, *arguments):
        subprocess.run(["nsenter", f"--net={self._proc}/ns/net", "ip", *arguments], check=True)
