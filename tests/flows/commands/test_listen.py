import json
import os
from dataclasses import replace
from threading import Timer

import numpy as np
import pytest

from senone.errors import InputError
from senone.recognizer import Recognizer
from senone.streaming.listener import Listener
from senone.streaming.scores import OnlineScorer
from tests.flows.commands.using import RATE, clips, error_rate, join, model_of


def with_front_end(model, **changes):
    settings = model.front_end.settings
    update = {name: getattr(settings, name).model_copy(update=values) for name, values in changes.items()}
    return replace(model, front_end=replace(model.front_end, settings=settings.model_copy(update=update)))


@pytest.mark.parametrize("system", ["tri", "dnn"])
def test_scores_in_pieces_are_the_offline_scores_when_the_mean_is_fixed(trained, tiny_corpus, system):
    recognizer = Recognizer.load(model_of(trained, system))
    model, raw = (
        with_front_end(recognizer.model, cmvn={"scope": "global"}),
        recognizer.extractor(clips(tiny_corpus)[0][1]),
    )
    online = OnlineScorer(model)
    pieces = [online.scores(raw[: first + 10 + online.after], first, first + 10) for first in range(0, len(raw), 10)]
    np.testing.assert_allclose(
        np.concatenate(pieces), model.scorer.scores(model.front_end([raw])[0]), rtol=1e-3, atol=1e-2
    )


@pytest.mark.parametrize("system", ["tri", "dnn"])
def test_each_utterance_ends_at_its_pause(trained, tiny_corpus, system):
    recognizer, parts = Recognizer.load(model_of(trained, system)), clips(tiny_corpus)[:6]
    samples, starts = join(parts, pause=2)
    samples = np.pad(samples, (RATE, 0))
    heard = list(Listener(recognizer).listen(np.array_split(samples, 177)))
    assert heard == list(Listener(recognizer).listen([samples]))
    finals = [each for each in heard if each.final and each.words]
    assert len(finals) == len(parts) < len(heard) / 3
    for final, start, end in zip(finals, starts + 1, starts[1:] + 1, strict=False):
        assert start <= final.words[0].start < final.words[-1].end < final.time < end
    offline = " ".join(recognizer.transcribe_speaker([path for path, _, _ in parts])).split()
    assert error_rate(parts, " ".join(each.text for each in finals).split()) <= error_rate(parts, offline) + 0.1


def test_final_words_arrive_while_the_pipe_is_open(senone, trained, tiny_corpus, tmp_path):
    part = clips(tiny_corpus)[0]
    os.mkfifo(pipe := tmp_path / "pipe")
    with senone.start("listen", model_of(trained), pipe, "--json") as process:
        (watchdog := Timer(300, process.kill)).daemon = True  # Only so that a broken test cannot hang.
        watchdog.start()
        assert process.stderr.readline().startswith("Listening")
        with pipe.open("wb", buffering=0) as writer:
            writer.write((join([part], pause=3)[0] * 32767).astype("<i2").tobytes())
            final = next(record for record in map(json.loads, process.stdout) if record["final"])
        assert process.wait() == 0
    watchdog.cancel()
    assert [word["word"] for word in final["words"]] == final["text"].split()
    assert error_rate([part], final["text"].split()) < 0.5


def test_a_model_that_cannot_stream_says_so(trained):
    with pytest.raises(InputError, match="cannot stream"):
        OnlineScorer(with_front_end(Recognizer.load(model_of(trained)).model, features={"pitch": True}))
