"""The stages `train/attributes`, `posteriors/FORM` and `inputs/SYSTEM`.

The networks go over the training data once, in `posteriors`. Tandem and the CRF are trained on what that stores, and
only the finished model gets the networks into its front end.
"""

import numpy as np

from senone.attributes.detectors import Detectors, Form
from senone.attributes.settings import AttributeSettings, Inputs
from senone.attributes.table import Table, targets_for
from senone.features.cmvn import Cmvn
from senone.features.settings import CmvnSettings
from senone.front_end import FrontEnd
from senone.hmm.model import Hmm
from senone.listing import warn_of
from senone.tandem.projection import chosen_columns, principal_components
from storage.workspace import Artifact
from tasks.epochs import run_training
from tasks.job import Job, Source, Summary
from tasks.shards.attributes import fit_detectors, gather_moments, write_posteriors
from tasks.shards.speech import training_shards


def train_attributes(
    job: Job,
    features: Artifact,
    normaliser: Artifact,
    lexicon: Artifact,
    alignments: Artifact,
    table: Source[Table],
    settings: AttributeSettings,
) -> Summary:
    targets = targets_for(table.value, Hmm.load(alignments.path).phones)
    inputs = training_shards(features, lexicon), normaliser.path, alignments.path, targets
    (parameters, accuracies), epochs = run_training(job, fit_detectors, *inputs, settings, job.folder)
    unlisted = "phones have no phonological features, as the table lacks them (attributes.table names another)"
    warnings = warn_of(targets.unlisted, unlisted)
    return {"parameters": parameters, "epochs": epochs, "accuracies": accuracies, "warnings": warnings}


def extract_posteriors(
    job: Job, features: Artifact, normaliser: Artifact, attributes: Artifact, form: Form, extras: Source[list[str]]
) -> Summary:
    """Writes the detectors' outputs, sharded like the features, and the front end that gives them."""
    plain = FrontEnd.load(normaliser.path)
    detectors = Detectors.load(attributes.path).giving(form, tuple(extras.value), plain.settings.features)
    plain.with_detectors(detectors, np.eye(detectors.dimension, dtype=np.float32)).save(job.folder)
    frames = job.cluster.map(write_posteriors, features.parts, job.folder, progress=job.progress)
    return {"frames": sum(frames), "dimension": detectors.dimension}


def choose_inputs(job: Job, posteriors: Artifact, inputs: Inputs, pca: bool, components: int | None) -> Summary:
    """Writes a front end for the stored outputs, which picks those wanted or their principal components."""
    whole = FrontEnd.load(posteriors.path)
    assert whole.detectors
    offsets, every = whole.detectors.offsets, np.eye(whole.dimension)
    columns = chosen_columns(offsets, inputs)
    chosen = every[:, columns]
    if pca:
        chosen = principal_components(job.cluster.total(gather_moments, posteriors.parts), columns, components)
    projection = np.hstack([chosen, every[:, offsets[-1] :]]).astype(np.float32)  # The extras stay as they are.
    settings = whole.settings.model_copy(update={"cmvn": CmvnSettings(scope="global"), "attributes": False})
    FrontEnd(settings, Cmvn(np.zeros(len(every)), every, 0 * every), projection).save(job.folder)
    return {"dimension": projection.shape[1]}


def from_raw_frames(posteriors: Artifact, stored: FrontEnd) -> tuple[FrontEnd, int]:
    """The front end that makes of raw frames what `stored` makes of the stored outputs, and its networks' size."""
    whole = FrontEnd.load(posteriors.path)
    assert whole.detectors
    return whole.followed_by(stored.projection), whole.detectors.num_parameters
