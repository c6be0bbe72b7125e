"""Sequence training through the real stages, in this process, on a little synthetic speech."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks.in_process import InProcess
from flows.acoustics import system_names, wire_acoustics
from flows.preparation import prepare
from flows.recipe import load_recipe
from flows.wiring import Wiring
from senone.acoustic import AcousticModel
from senone.errors import InputError
from storage.parquet import write_table
from storage.state_lattices import FORMAT_VERSION, map_state_lattices, read_state_lattices, write_state_lattices
from tasks.planner import Planner
from tests.flows.unreliable import Unreliable

RECIPE = [
    "tri.adaptation=fmllr",
    "alignments=tri",
    "cnn={width: 32, layers: 1, epochs: 4, batch_targets: 256, fmllr: true, objective: cross_entropy}",
    "dnn={width: 32, layers: 1, epochs: 2, targets: phones, ivectors: speaker}",
    "sequence={gmm: {iterations: 3}, network: {epochs: 2, learning_rate: 0.002}, lattices: {lattice_beam: 3}}",
    "sequence.lattices.lm_weight=40",
]


@pytest.fixture(scope="module")
def run(tiny_corpus, tmp_path_factory):
    recipe = load_recipe(tiny_corpus / "recipe.yaml", RECIPE)
    return prepare(str(tiny_corpus), ["tri"], recipe, str(tmp_path_factory.mktemp("workspace")))


def wire(run, runner, *names):
    wiring = Wiring(runner, run.corpus, run.sources, run.recipe)
    return [wire_acoustics(wiring, name) for name in names], wiring.stages


def test_a_gmm_and_its_twin_are_refined_to_the_same_bits_in_any_order_and_after_a_fault(run):
    (base, refined), stages = wire(run, InProcess(run.workspace), "tri", "tri+bmmi")
    assert refined[1:] == base[1:]
    assert stages["denominators/tri"].summary["unaligned"] == []
    first, second, third = refined.model.summary["objectives"]
    assert first < second < third < 0
    before, after = (AcousticModel.load(each.model.path) for each in (base, refined))
    for old, new in ((before.mixtures, after.mixtures), (before.unadapted, after.unadapted)):
        assert 0 < np.abs(new.gaussians.means - old.gaussians.means).mean() < 0.1

    (refined.model.path / "_manifest.json").unlink()
    with pytest.raises(ConnectionError):
        wire(run, Unreliable(run.workspace, passes=3), "tri+bmmi")
    (again,), _ = wire(run, Unreliable(run.workspace, passes=4), "tri+bmmi")
    assert (again.model.digest, again.model.summary) == (refined.model.digest, refined.model.summary)


@pytest.mark.parametrize(("name", "criterion"), [("cnn", "smbr"), ("dnn", "bmmi")])
def test_a_network_is_refined_and_keeps_all_but_its_weights(run, name, criterion):
    (base, refined), _ = wire(run, InProcess(run.workspace), name, f"{name}+{criterion}")
    first, second = refined.model.summary["objectives"]
    assert first < second
    files = [{file: (each.model.path / file).read_bytes() for file in each.model.sizes} for each in (base, refined)]
    assert files[0].keys() == files[1].keys()
    assert [file for file in files[0] if files[0][file] != files[1][file]] == ["network.safetensors"]


def test_lattices_are_the_same_when_read_or_mapped_and_newer_ones_are_refused(run, tmp_path):
    part = wire(run, InProcess(run.workspace), "tri+bmmi")[1]["denominators/tri"].parts[0]
    empty, copy = tmp_path / "empty.parquet", tmp_path / "copy.parquet"
    write_state_lattices(empty, {})
    write_state_lattices(copy, map_state_lattices([empty, part], tmp_path))
    assert pq.read_table(copy).equals(pq.read_table(part))
    np.testing.assert_equal(read_state_lattices(copy), map_state_lattices([part], tmp_path))
    write_table(copy, pq.read_table(part), FORMAT_VERSION + 1)
    with pytest.raises(InputError, match="newer Senone"):
        read_state_lattices(copy)


def test_criteria_share_lattices_and_a_sequence_trained_network_is_refused_when_planning(run):
    names = "tdnn+bmmi", "tdnn+smbr"
    assert set(names) < set(system_names())
    stages = wire(run, Planner(run.workspace), *names)[1]
    assert [name for name in stages if name.startswith("denominators")] == ["denominators/tdnn"]
    with pytest.raises(InputError, match="chain is trained on sequences already"):
        wire(run, Planner(run.workspace), "chain+bmmi")
