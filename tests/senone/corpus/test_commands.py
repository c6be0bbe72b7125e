import pytest

from senone.corpus.layouts.commands import Conversion, understand


@pytest.mark.parametrize(
    ("command", "conversion"),
    [
        ("flac -cds a.flac", Conversion("a.flac")),
        ("/usr/bin/flac --decode --stdout 'a (1).flac'", Conversion("a (1).flac")),
        ("sph2pipe -f wav -p -c 2 -t 1.5:3 a.sph", Conversion("a.sph", 1, 1.5, 3.0)),
        ("sph2pipe -f wav -c 1 a.sph | sox -t wav - -r 16k -t wav -", Conversion("a.sph", 0, sample_rate=16000)),
        ("sox a\\ b.mp3 -t wav -r8000 -c 1 -b 16 -e signed-integer -", Conversion("a b.mp3", sample_rate=8000)),
        ("sox a.wav -t wav - remix 2 trim 1 0.5 rate 8000", Conversion("a.wav", 1, 1.0, 1.5, 8000)),
        ("sox a.wav -t wav - trim 1 =2.5", Conversion("a.wav", None, 1.0, 2.5)),
        ("ffmpeg -v 8 -i a.mp3 -f wav -acodec pcm_s16le -ar 16000 -ac 1 -", Conversion("a.mp3", sample_rate=16000)),
        ("cat a.wav", Conversion("a.wav")),
    ],
)
def test_usual_commands(command, conversion):
    assert understand(command) == conversion


@pytest.mark.parametrize(
    "command",
    [
        "",
        "python make_audio.py",
        "cat a.wav; echo done",
        "cat $HOME/a.wav",
        "cat a.wav b.wav",
        "cat 'a.wav",
        "flac --skip=100 -cd a.flac",
        "sox a.wav -t wav - speed 0.9",
        "sox -v 2 a.wav -t wav -",
        "sox -r 8000 a.wav -t wav -",
        "sox a.wav b.wav -t wav -",
        "ffmpeg -ss 3 -i a.mp3 -f wav -",
        "cat a.wav | tee b.wav",
    ],
)
def test_whatever_might_change_the_audio_is_not_guessed_at(command):
    assert understand(command) is None
