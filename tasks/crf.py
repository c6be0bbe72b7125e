"""The stage `train/crf`."""

from senone.acoustic import AcousticModel, load_usage
from senone.crf.likelihood import likelihood_sums
from senone.crf.model import Weights, choose_pairs, make_hmm
from senone.crf.scorer import CrfScorer
from senone.crf.settings import CrfSettings
from senone.crf.training import fit_weights, survey_sums
from senone.front_end import FrontEnd
from senone.hmm.model import Hmm
from senone.sums import Sums
from storage.workspace import Artifact
from tasks.attributes import from_raw_frames
from tasks.job import Job, Summary
from tasks.shards.crf import Part, over_part


def train_crf(job: Job, posteriors: Artifact, inputs: Artifact, alignments: Artifact, settings: CrfSettings) -> Summary:
    stored, phones = FrontEnd.load(inputs.path), Hmm.load(alignments.path).phones
    hours = posteriors.summary["frames"] * stored.settings.features.frame_shift / 3600
    share, digest = min((settings.max_hours or hours) / hours, 1), posteriors.digest + alignments.digest
    files = zip(posteriors.parts, alignments.parts, strict=True)
    parts = [Part(*each, share, posteriors.identity.stage, digest) for each in files]
    survey = job.cluster.total(over_part, parts, survey_sums, stored.projection, len(phones), settings.transitions)
    pairs = choose_pairs(survey["changes"])
    likelihoods: list[float] = []

    def likelihood(weights: Weights) -> Sums:
        return job.cluster.total(over_part, parts, likelihood_sums, stored.projection, weights, pairs)

    def note(value: float) -> None:
        likelihoods.append(round(value, 4))
        job.log.info("Iteration %d: conditional log-likelihood %.4f a frame", len(likelihoods), value)
        job.progress(len(likelihoods), settings.iterations)

    scorer = CrfScorer(fit_weights(likelihood, survey, pairs, settings, note), pairs, settings.phone_bonus)
    front_end, parameters = from_raw_frames(posteriors, stored)
    AcousticModel(front_end, make_hmm(phones, pairs), scorer, usage=load_usage(alignments.path)).save(job.folder)
    return {
        "parameters": scorer.num_parameters + parameters,
        "weights": scorer.num_parameters,
        "frames": int(survey["count"]),
        "likelihoods": likelihoods,
    }
