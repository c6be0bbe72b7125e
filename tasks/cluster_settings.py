"""Where the workers come from."""

from typing import Annotated, Literal

from pydantic import Field

from senone.settings import Settings

# These go into the header of a job script, where a new line would start a command.
Name = Annotated[str, Field(pattern=r"^\w[\w.,@*:+-]*$", coerce_numbers_to_str=True)]
Directive = Annotated[str, Field(pattern=r"^-[ -~]+$")]


class ClusterSettings(Settings):
    """No stage's key holds these, so changing them reruns nothing."""

    trainers: int | None = Field(default=None, ge=1, le=256)
    """Workers that train each network together. Default: on this machine one, with every core; elsewhere up to four."""
    manager: Literal["slurm", "sge"] | None = None
    """Ask this job queue for workers, as many as there is work for. Each job is one worker with one core."""
    jobs: int = Field(default=16, ge=1, le=1000)
    """The most jobs at once, apart from those with a GPU. `--workers` overrides it."""
    gpus: int = Field(default=0, ge=0, le=256)
    """The most jobs with a GPU each. They are submitted when a network is to be trained."""
    queue: Name | None = None
    """The partition or queue."""
    gpu_queue: Name | None = None
    """That of the jobs with a GPU, if it is another."""
    account: Name | None = None
    """The account or project to charge."""
    memory: int = Field(default=8, ge=1, le=100_000)
    """Gigabytes for each job."""
    hours: float = Field(default=12, ge=0.05, le=10_000)
    """The time limit of each job. One that reaches it is replaced."""
    directives: tuple[Directive, ...] = ()
    """More options for `sbatch` or `qsub`, such as `--qos=long`."""
    gpu_directives: tuple[Directive, ...] | None = None
    """How a job asks for its GPU. Default: `--gres=gpu:1` for Slurm, and `-l gpu=1` for SGE."""
    interface: Name | None = None
    """The network interface by which jobs reach this machine, such as `ib0`. Default: that of its host name."""
    folder: str = "~/.senone/jobs"
    """For the jobs' logs and each run's temporary TLS key. Every node must see it."""
