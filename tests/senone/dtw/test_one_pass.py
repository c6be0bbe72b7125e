import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from senone.arrays import offsets_of
from senone.dtw.kernels import DISTANCES, prepared
from senone.dtw.one_pass import OnePass
from senone.dtw.sentences import connects_words, lone_words, one_of, with_words
from senone.dtw.settings import OnePassSettings
from senone.language.acceptor import WordAcceptor

SETTINGS = OnePassSettings(warp_penalty=0.3, word_penalty=-0.4, lm_weight=0.5, beam=1e4)
WORDS = np.array([1, 1, 2, 3])


def random_acceptor(rng, size=4):
    """Its silent arcs lead to later states, so they form no cycle."""
    arcs = [(source, rng.integers(size), rng.integers(1, 4)) for source in range(size) for _ in range(rng.integers(4))]
    arcs += [(source, rng.integers(source + 1, size), 0) for source in range(size - 1) if rng.random() < 0.4]
    sources, targets, words = np.array(sorted([*arcs, (0, size - 1, 1)]), np.int32).T.copy()
    finals = np.where((rng.random(size) < 0.3) | (np.arange(size) == size - 1), rng.random(size), np.inf)
    offsets, costs = offsets_of(np.bincount(sources, minlength=size)), rng.random(len(words), np.float32)
    return WordAcceptor(np.zeros(1, np.int32), offsets, targets, words, costs, finals.astype(np.float32))


def arcs_of(acceptor, state):
    own = slice(*acceptor.arc_offsets[state : state + 2])
    return zip(acceptor.arc_words[own], acceptor.arc_targets[own], acceptor.arc_costs[own], strict=True)


def sentences(acceptor, longest, state=0):
    found = {()} if np.isfinite(acceptor.final_costs[state]) else set()
    for word, target, _ in arcs_of(acceptor, state):
        if not word:
            found |= sentences(acceptor, longest, target)
        elif longest:
            found |= {(word, *rest) for rest in sentences(acceptor, longest - 1, target)}
    return found


def brute_force(frames, templates, silence, acceptor, name, continuous):
    """Tries every word at every frame and state, with every warping of each of its templates."""
    pauses, tables = cdist(frames, silence, name).min(axis=1), [cdist(frames, each, name) for each in templates]

    @cache
    def word_cost(template, start, end):
        return min(
            (
                tables[template][range(start, end), np.cumsum([0, *steps])].sum()
                + SETTINGS.warp_penalty * sum(step != 1 for step in steps)
                for steps in product(range(3), repeat=end - start - 1)
                if sum(steps) == len(templates[template]) - 1
            ),
            default=math.inf,
        )

    @cache
    def best(frame, state, restarted=False):
        final, options = SETTINGS.lm_weight * acceptor.final_costs[state], [(math.inf, ())]
        if frame == len(frames):
            options.append((0 if continuous and not state else final, ()))
        else:
            cost, rest = best(frame + 1, state)
            options.append((pauses[frame] + cost, rest))
        if continuous and not restarted:
            cost, rest = best(frame, 0, True)
            options.append((final + cost, rest))
        for word, target, language in arcs_of(acceptor, state):
            if not word:
                cost, rest = best(frame, target, restarted)
                options.append((SETTINGS.lm_weight * language + cost, rest))
            for template, end in product(np.flatnonzero(word == WORDS), range(frame + 1, len(frames) + 1)):
                cost, rest = best(end, target)
                cost += SETTINGS.lm_weight * language + SETTINGS.word_penalty + word_cost(template, frame, end)
                options.append((cost, ((template, frame, end), *rest)))
        return min(options)

    return best(0, 0)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(0, 10**6), st.sampled_from(DISTANCES), st.booleans())
def test_the_search_finds_what_brute_force_does(seed, name, continuous):
    rng = np.random.default_rng(seed)
    lengths = [rng.integers(3, 8), 1, *rng.integers(1, 5, len(WORDS))]
    frames, silence, *templates = (rng.normal(size=(length, 3)).astype(np.float32) for length in lengths)
    acceptor = random_acceptor(rng)
    search = OnePass(
        [prepared(each, name) for each in templates], WORDS, prepared(silence, name), acceptor, name, SETTINGS
    )
    found, cost = search(prepared(frames, name), continuous)
    expected_cost, expected = brute_force(frames, templates, silence, acceptor, name, continuous)
    assert cost == pytest.approx(expected_cost, abs=1e-4)
    assert tuple(found) == expected


@pytest.mark.parametrize("max_cells", [0, 100, 10**6])
def test_words_that_share_too_few_copies_are_still_found(max_cells):
    rng = np.random.default_rng(0)
    silence, *templates = (rng.normal(size=(length, 4)).astype(np.float32) for length in (1, 5, 6, 7, 8))
    said = rng.integers(4, size=30).tolist()
    frames = np.concatenate([part for each in said for part in (templates[each], *[silence] * (each % 2 * 3))])
    steps = np.arange(len(said), dtype=np.int32)
    thirty_words = WordAcceptor(
        starts=np.zeros(1, np.int32),
        arc_offsets=offsets_of([3] * len(said) + [0]),
        arc_targets=np.repeat(steps + 1, 3),
        arc_words=np.tile(np.arange(1, 4, dtype=np.int32), len(said)),
        arc_costs=np.zeros(3 * len(said), np.float32),
        final_costs=np.append(np.full(len(said), np.inf), 0).astype(np.float32),
    )
    search = OnePass(templates, WORDS, silence, thirty_words, "euclidean", OnePassSettings(), max_cells=max_cells)
    found, cost = search(frames)
    assert [each.template for each in found] == said and cost == pytest.approx(0, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 10**6))
def test_cutting_an_acceptor_down(seed):
    acceptor = random_acceptor(np.random.default_rng(seed))
    allowed = {each for each in sentences(acceptor, 4) if 2 not in each}
    cut = with_words(acceptor, np.array([False, True, False, True]))
    assert sentences(cut, 4) == allowed
    assert sentences(one_of(lone_words(cut)), 4) == {each for each in allowed if len(each) == 1}
    assert connects_words(cut) == any(len(each) > 1 for each in allowed)
