"""The stages `ivectors` and `front_end/ESTIMATE`."""

from dataclasses import replace

import numpy as np

from senone.errors import InputError
from senone.front_end import Estimate, FrontEnd
from senone.gmm.mixtures import Mixtures
from senone.ivector.extractor import Extractor
from senone.ivector.observations import fit_basis
from senone.ivector.settings import IvectorSettings
from senone.ivector.sizes import choose_sizes, sample_step
from senone.ivector.subspace import Subspace, update_subspace
from senone.ivector.training import fit_scales, plan_background, update_background
from storage.workspace import Artifact
from tasks.job import Job, Summary
from tasks.shards.ivectors import Sample, gather_background, gather_basis, gather_scales, gather_subspace


def train_ivectors(job: Job, features: Artifact, settings: IvectorSettings) -> Summary:
    """Writes the background model and the extractor."""
    frames, total = features.summary["frames"], job.cluster.total
    step = sample_step(settings, frames)
    samples = [Sample(index, part, features.digest, step) for index, part in enumerate(features.parts)]
    sums = total(gather_basis, samples)
    if not sums["count"]:
        raise InputError("There is no training speech to fit i-vectors to. `senone validate` says why.")
    basis, sizes = fit_basis(sums), choose_sizes(settings, frames, int(sums["speakers"]))

    plan, background = plan_background(sizes.gaussians), Mixtures.flat(1, basis.projection.shape[1], full=False)
    for done, target in enumerate(plan, 1):
        sums = total(gather_background, samples, settings, basis, background.gaussians, sizes.background_step)
        background = update_background(background, sums, target, seed=done)
        job.progress(done, len(plan) + settings.iterations)

    subspace, likelihoods = Subspace.initial(background.gaussians, sizes.dimension), []
    extractor = Extractor(settings, basis, background, subspace, np.ones(sizes.dimension, np.float32))
    for done in range(1, settings.iterations + 1):
        sums = total(gather_subspace, samples, extractor)
        likelihoods.append(float(sums["likelihood"] / sums["counts"].sum()))
        extractor = replace(extractor, subspace=update_subspace(extractor.subspace, sums))
        job.progress(len(plan) + done, len(plan) + settings.iterations)
    replace(extractor, scales=fit_scales(total(gather_scales, samples, extractor))).save(job.folder)
    return {
        "gaussians": len(background.gaussians.weights),
        "dimension": sizes.dimension,
        "pseudo_speakers": int(sums["stretches"]),
        "likelihoods": likelihoods,
    }


def add_ivectors(job: Job, normaliser: Artifact, extractor: Artifact, estimate: Estimate) -> Summary:
    """Writes the front end of `normaliser`, with i-vectors after its columns."""
    FrontEnd.load(normaliser.path).with_ivectors(Extractor.load(extractor.path), estimate).save(job.folder)
    return {}
