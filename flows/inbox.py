"""The flow that transcribes whatever is new in a folder."""

import json
from collections import ChainMap
from contextlib import closing, suppress
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.context import FlowRunContext
from pydantic import BaseModel

from flows.environment import locate
from flows.parameters import Place
from flows.recipe import DEFAULT_WORKSPACE
from flows.server.orphans import watched
from senone.errors import InputError
from senone.files import write_atomically
from senone.model import ModelCard
from senone.problems import Problems
from senone.transcription.inputs import audio_within
from senone.urls import listing_once
from storage.cleanup import pin
from storage.digests import file_digests
from storage.locks import holding
from storage.promotion import CURRENT
from storage.workspace import Workspace
from tasks.cluster import Cluster
from tasks.progress import ProgressArtifacts
from tasks.shards.transcription import transcribe_files
from tasks.survey import on_workers
from tasks.worker_logs import receiving

_FILES_PER_WORKER = 16  # Between two saves of the ledger,
_MAX_SAVES = 50  # unless that would write a long one too often.
_CALLS_PER_WORKER = 4  # For those files. A call costs as much as recognising a short one.


class Ledger(BaseModel):
    """What has been done, by each recording's path within the folder."""

    format_version: int = 1
    digests: dict[str, str] = {}
    unreadable: dict[str, str] = {}  # Why.


@flow(name="transcribe", persist_result=False)
def transcribe_folder(
    folder: Place = "",
    model: Place | None = None,
    output: Place | None = None,
    workspace: Place = DEFAULT_WORKSPACE,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[Path]:
    """Transcribe each recording in a folder that is new or has changed.

    Args:
        folder: The folder of recordings. Folders inside it are searched too.
        model: A model's folder. Default: `current` in the workspace.
        output: Where `a/b.wav` gets its `a/b.wav.txt`. Default: `transcripts` in the folder.
        workspace: The workspace that holds the model.
        workers: Worker processes. Default: one a core.
        scheduler: The address of a Dask cluster to use instead.
    """
    context, log = FlowRunContext.get(), get_run_logger()
    assert context and context.flow_run
    if not folder.strip() or not (inbox := locate(folder)).is_dir():
        raise InputError(f"{folder!r} is not a folder. Name the folder of recordings.")
    # The link is followed once, so a promotion meanwhile cannot mix two models.
    model_folder = locate(model) if model else (locate(workspace) / CURRENT).resolve()
    if not model and not model_folder.exists():
        raise InputError(f"There is no {model_folder} yet. Run the nightly deployment once, or name a model.")
    ModelCard.load(model_folder)
    pin(Workspace(locate(workspace)), str(inbox), model_folder)
    outbox = locate(output) if output else inbox / "transcripts"
    (notes := outbox / ".senone").mkdir(parents=True, exist_ok=True)
    written: list[Path] = []
    with (
        watched(context.flow_run),
        holding(notes / "lock"),
        receiving(log),
        closing(ProgressArtifacts(context)) as progress,
        closing(Cluster(workers, scheduler)) as cluster,
    ):
        ledger = Ledger()
        with suppress(FileNotFoundError, ValueError):
            ledger = Ledger(**json.loads((notes / "done.json").read_bytes()))
        with listing_once():
            recordings = list(audio_within(inbox, unlisted := Problems()))
            found = file_digests(recordings, notes / "digests.json", on_workers(cluster))
            digests = {path.relative_to(inbox).as_posix(): digest for path, digest in found.items()}
            new = [
                name
                for name, digest in digests.items()
                if ledger.digests.get(name) != digest
                or not (name in ledger.unreadable or (outbox / f"{name}.txt").is_file())
            ]
        for warning in (*unlisted, *cluster.check()):
            log.warning("%s", warning)
        size = max(_FILES_PER_WORKER * cluster.workers, len(digests) // _MAX_SAVES)
        for start in range(0, len(new), size):
            names = new[start : start + size]
            work = [(inbox / name, outbox / f"{name}.txt") for name in names]
            calls = min(_CALLS_PER_WORKER * cluster.workers, len(work))
            shares = [work[first::calls] for first in range(calls)]
            problems = ChainMap(*cluster.map(transcribe_files, shares, model_folder, str(context.flow_run.id)))
            for name, (audio, transcript) in zip(names, work, strict=True):
                ledger.digests[name] = digests[name]
                ledger.unreadable.pop(name, None)
                if problem := problems.get(audio):
                    ledger.unreadable[name] = problem
                    log.warning("%s", problem)
                else:
                    written.append(transcript)
            write_atomically(notes / "done.json", json.dumps(ledger.model_dump()))
            progress.advanced("transcribe", start + len(names), len(new))
    log.info("Transcribed %d of %d new recordings into %s.", len(written), len(new), outbox)
    return written
