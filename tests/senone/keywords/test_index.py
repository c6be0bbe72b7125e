import json
from collections import defaultdict

import numpy as np
import pytest
from safetensors.numpy import save_file

from senone.errors import InputError
from senone.keywords.detection import BETA, Reference, term_weighted_value, threshold_for
from senone.keywords.index import Hit, Index
from senone.transcription.records import Span
from tests.senone.lattice.random_lattices import WEIGHTS, all_paths, make_lattice, path_probabilities, random_lattice

WORDS = ("<eps>", "A", "B", "C", "D")


def index_of(recordings, frame_seconds=0.001):
    return Index.build([(id_, pieces, 1.0) for id_, pieces in recordings.items()], WORDS, WEIGHTS, frame_seconds)


def factors(words):
    spelt = [WORDS[word] for word in words]
    return [tuple(spelt[start : start + size]) for size in (1, 2, 3) for start in range(len(spelt) - size + 1)]


def test_scores_are_the_expected_counts_over_all_paths(tmp_path):
    lattices = {str(seed): random_lattice(seed) for seed in range(40)}
    index_of({id_: [(0, lattice)] for id_, lattice in lattices.items()}).save(tmp_path / "index")
    index, expected = Index.load(tmp_path / "index"), defaultdict(lambda: defaultdict(float))
    best = defaultdict(list)
    for id_, lattice in lattices.items():
        paths = all_paths(lattice)
        for (_, words, _), probability in zip(paths, path_probabilities(paths), strict=True):
            for term in factors(words):
                expected[term][id_] += probability
        for term in factors(paths[0][1]):
            best[term].append(id_)
    for term, counts in expected.items():
        hits = index.search(term)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert {hit.id for hit in hits} <= counts.keys()
        for id_, count in counts.items():
            scores = [hit.score for hit in hits if hit.id == id_]
            assert sum(scores) == pytest.approx(count, abs=1e-4) or (1 in scores and sum(scores) < count)
        assert {hit.id for hit in index.search(term, best_path_only=True)} == set(best[term])


def test_a_phrase_spans_short_pauses_and_cuts_but_not_recordings():
    def said(word, pause):
        return make_lattice([0, 20, 20 + pause], [(0, 1, word, 0, 0), (1, 2, 0, 0, 0)])

    recordings = {"short": [(0, said(1, 30)), (50, said(2, 5))], "long": [(0, said(1, 80)), (100, said(2, 5))]}
    index = index_of(recordings | {"first": [(0, said(1, 5))], "second": [(0, said(2, 5))]}, frame_seconds=0.01)
    assert index.search(("A", "B")) == [Hit("short", 0, 0.7, 1)]
    assert len(index.search(("B",))) == 3
    assert index.search(("C",)) == index.search(("A", "UNKNOWN")) == index.search(("<eps>",)) == []


def test_other_files_and_newer_indexes_are_refused(tmp_path):
    (tmp_path / "text").write_text("not an index")
    save_file({"x": np.zeros(1)}, tmp_path / "tensors")
    save_file({}, tmp_path / "newer", {"senone-index": json.dumps({"format_version": 99})})
    for name, message in {"text": "not an", "tensors": "not an", "absent": "not an", "newer": "newer Senone"}.items():
        with pytest.raises(InputError, match=message):
            Index.load(tmp_path / name)


def test_atwv_by_hand():
    spoken = [Span("A", 1, 1.4, 1), Span("B", 1.5, 2, 1), Span("A", 10, 10.4, 1), Span("B", 12, 12.5, 1)]
    detected = {
        ("A",): [Hit("x", 1, 1.4, 1), Hit("x", 1.1, 1.5, 1), Hit("y", 10, 10.4, 1)],  # Right, twice, and elsewhere.
        ("A", "B"): [Hit("x", 1.2, 2.2, 1)],  # At 10 s the words are too far apart to be a phrase.
        ("C",): [Hit("x", 5, 6, 1)],  # Never said, so it does not count.
    }
    value = term_weighted_value(detected, Reference({"x": spoken}), 36_000)
    assert value == (pytest.approx((0.5 - 2 * BETA / 35_998 + 1) / 2), 2, 3, 2, 2)


def test_the_threshold_is_where_a_hit_breaks_even():
    hits, seconds = [Hit("x", 0, 1, score) for score in (0.9, 0.8, 0.3)], 3600
    threshold = threshold_for(hits, seconds)
    assert threshold / 2 == pytest.approx((1 - threshold) * BETA / (seconds - 2))
