"""The stages `tune/combined` and `decode/combined/SPLIT`. Their dicts are by member, all in one order."""

import json
from pathlib import Path

import numpy as np

from senone.corpus.records import Text
from senone.lattice.combination import COMBINED_WEIGHTS, candidate_shares
from storage.workspace import Artifact
from tasks.job import Job, Source, Summary
from tasks.scoring import Ids, weights_of
from tasks.shards.combination import combine_shard, try_shares

Members = dict[str, Artifact]


def tune_shares(
    job: Job,
    lattices: Members,
    weights: Members,
    scores: Members,
    vocabulary: Artifact,
    transcripts: Source[Text],
    shards: Ids,
) -> Summary:
    """Of a few ways to favour the members with fewer errors, the one with the fewest errors."""
    errors = [each.summary["error_rate"] * each.summary["words"] for each in scores.values()]
    candidates = candidate_shares(np.rint(errors).astype(np.int64)).round(6)
    references = [{id_: transcripts.value[id_] for id_ in ids} for ids in shards.value]
    work = list(zip(_shards(lattices), references, strict=True))
    found = job.cluster.total(try_shares, work, vocabulary.path, list(map(weights_of, weights.values())), candidates)
    summary = COMBINED_WEIGHTS._asdict() | {
        "shares": dict(zip(lattices, candidates[found.argmin()].tolist(), strict=True))
    }
    (job.folder / "weights.json").write_text(json.dumps(summary))
    return summary


def combine_lattices(job: Job, lattices: Members, weights: Members, shares: Artifact) -> Summary:
    votes = list(map(weights_of, weights.values())), [shares.summary["shares"][name] for name in lattices]
    job.cluster.map(combine_shard, _shards(lattices), job.folder, *votes, progress=job.progress)
    summaries = [each.summary for each in lattices.values()]
    return summaries[0] | {"real_time_factor": sum(each["real_time_factor"] for each in summaries)}


def _shards(lattices: Members) -> list[list[Path]]:
    return list(map(list, zip(*(each.parts for each in lattices.values()), strict=True)))
