"""Ranks are threads here, joined by real gloo connections on loopback."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from senone.neural.hybrid import train_network
from senone.neural.network import Architecture, Network
from senone.neural.settings import TdnnSettings, TrainingSettings
from senone.neural.team import Dismissed, Team, TeamBrokenError, current_team, playing_in
from senone.neural.training import Assessment, train
from senone.rnnlm.settings import RnnLmSettings
from senone.rnnlm.text import Text
from senone.rnnlm.training import train_rnnlm
from tests.senone.neural.test_training import SMALL, material, speech


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))


def together(size, work):
    """Each rank's future."""
    store = torch.distributed.HashStore()

    def play(rank):
        with suppress(Dismissed), playing_in(Team(rank, size, store)):
            return work()

    with ThreadPoolExecutor(size) as pool:
        return [pool.submit(play, rank) for rank in range(size)]


class OneBatch:
    """Seven chunks of unequal worth, which neither two nor three ranks can share evenly."""

    size, num_batches = 7, 1

    def __init__(self, shares=True):
        random = torch.Generator().manual_seed(0)
        self.frames, self.shares = torch.randn(7, 12, 5, generator=random), shares
        self.targets = torch.randint(4, (7, 8), generator=random).masked_fill(torch.ones(7, 8).tril(-1) > 0, -100)

    def identity(self):
        return None

    def shuffled(self, random):
        yield current_team().share(np.arange(7)) if self.shares else np.arange(7)

    def held_out(self):
        yield np.arange(7)

    def assess(self, network, rows, device, random):
        logits, targets = network(self.frames[rows]).flatten(0, 1), self.targets[rows].flatten()
        return Assessment(nn.functional.cross_entropy(logits, targets, reduction="sum"), int((targets >= 0).sum()))


def two_steps(folder, shares=True):
    plan = {"contexts": ((-1, 0, 1),), "factorised": (1,), "activation": "tanh", "batch_norm": True}
    network, reports = Network(Architecture(input_dim=5, num_targets=4, width=8, **plan)), []
    # Only the leader's weights may count.
    network.initialise(torch.zeros(4), torch.Generator().manual_seed(current_team().rank))
    settings = TrainingSettings(optimizer="sgd", learning_rate=1, averaging=0, device="cpu", mixed_precision=False)
    train(network, OneBatch(shares), settings, 2, folder, reports.append)
    gradients = {name: weight.grad for name, weight in network.named_parameters()}
    return gradients, network.state_dict(), [(each.train_loss, each.held_out_loss) for each in reports]


@pytest.mark.parametrize("size", [2, 3])
def test_a_teams_gradients_weights_and_losses_are_those_of_the_whole_batch(size, tmp_path):
    alone = two_steps(tmp_path / "alone")
    leader, *others = (each.result() for each in together(size, lambda: two_steps(tmp_path / "team")))
    assert all(gradient.abs().max() > 1e-5 for name, gradient in alone[0].items() if "weight" in name)
    torch.testing.assert_close(leader, alone, rtol=1e-3, atol=1e-6)
    assert others == [None] * (size - 1)


def test_a_course_that_knows_nothing_of_teams_has_the_same_gradients_too(tmp_path):
    leader, _ = together(2, lambda: two_steps(tmp_path / "team", shares=False))
    torch.testing.assert_close(leader.result()[0], two_steps(tmp_path / "alone")[0], rtol=1e-3, atol=1e-6)


def test_a_rank_that_fails_frees_the_others():
    def work():
        team = current_team()
        team.total(1)
        return team.total(1 / team.rank)

    first, second = together(2, work)
    assert isinstance(first.exception(), ZeroDivisionError)
    assert isinstance(second.exception(), TeamBrokenError)


def test_ranks_that_each_hold_their_own_speech_resume_what_one_began(tmp_path):
    def work():
        rank, reports = current_team().rank, []
        examples = [e if n % 2 == rank else replace(e, frames=e.frames[:, :0]) for n, e in enumerate(speech(20))]
        lesson = replace(material(speech(1)), examples=examples)
        train_network(settings, lesson, tmp_path, reports.append)
        return reports

    settings, begun, alone = TdnnSettings(**SMALL | {"epochs": 5}), [], []
    with pytest.raises(ZeroDivisionError):  # After the first epoch.
        train_network(settings, material(speech(20)), tmp_path, lambda report: begun.append(report) or 1 / 0)
    reports = together(2, work)[0].result()
    assert reports[0] == begun[0]  # With its timing.
    assert len(reports) == 5
    train_network(settings, material(speech(20)), tmp_path / "alone", alone.append)
    assert reports[-1].train_loss == pytest.approx(alone[-1].train_loss, rel=0.2)
    assert reports[-1].train_loss < 0.85 * reports[0].train_loss


def test_a_team_learns_words_as_one_does(tmp_path):
    def loss(folder):
        reports = []
        train_rnnlm(text, RnnLmSettings(epochs=3, batch_words=128, device="cpu"), folder, reports.append)
        return reports[-1].held_out_loss

    starts = np.random.default_rng(0).integers(20, size=300)
    text = Text.of([f"w{(start + step) % 20}" for step in range(8)] for start in starts)
    alone = loss(tmp_path / "alone")
    assert alone < 0.6 * np.log(20)
    assert together(2, lambda: loss(tmp_path / "team"))[0].result() == pytest.approx(alone, rel=0.15)
