"""TIMIT's label files, its 61 phones folded to 39, and its customary dev and test sets."""

# ruff: noqa: SIM905 (these tables read better as text)

from collections.abc import Iterable
from pathlib import Path

from senone.corpus.layouts.reader import Splits, clean_name
from senone.corpus.records import Utterance
from senone.errors import InputError
from senone.problems import Problems
from senone.text import normalise, read_lines

# Lee and Hon's folding. The 39th class is silence, which takes in closures; it is dropped, as is the glottal stop.
_FOLDED = dict(
    pair.split(">") for pair in "ao>aa ax>ah ax-h>ah axr>er el>l em>m en>n eng>ng hv>hh ix>ih nx>n ux>uw zh>sh".split()
)
_DROPPED = frozenset("bcl dcl gcl kcl pcl tcl epi h# pau sil q".split())

CORE_TEST_SPEAKERS = frozenset(
    "fdhc0 felc0 fjlm0 fmgd0 fmld0 fnlp0 fpas0 fpkt0 mbpm0 mcmj0 mdab0 mgrt0 mjdh0 mjln0 mjmp0 mklt0 mlll0 mlnt0 "
    "mnjm0 mpam0 mtas1 mtls0 mwbt0 mwew0".split()
)
DEV_SPEAKERS = frozenset(
    "fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0 fnmr0 frew0 fsem0 "
    "majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0 mjar0 mjfc0 mjsw0 mmdb1 mmdm2 mmjr0 "
    "mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1 mtaa0 mtdt0 mteb0 mthc0 mwjg0".split()
)


def fold_phones(phones: Iterable[str]) -> tuple[str, ...]:
    """TIMIT's phones as the 38 classes of speech that results are reported on, in upper case as CMUdict's are."""
    return tuple(_FOLDED.get(phone, phone).upper() for phone in map(str.lower, phones) if phone not in _DROPPED)


def read_timit(audio: Path, labels: dict[str, Path]) -> Utterance:
    """One sentence, from the label files beside it, given by their suffix in lower case."""
    speaker, name = clean_name(audio.parent.name).lower(), clean_name(audio.name.split(".")[0]).lower()
    phones = fold_phones(_read_labels(labels[".phn"])) if ".phn" in labels else ()
    transcript = labels.get(".wrd") or labels.get(".txt")
    return Utterance(
        id=name if speaker in name.replace("_", "-").split("-") else f"{speaker}-{name}",
        audio=audio,
        words=normalise(" ".join(_read_labels(transcript))) if transcript else phones,
        speaker=speaker,
        origin=f"{transcript or labels['.phn']}:1",
        phones=phones,
    )


def apply_timit_protocol(splits: Splits, root: Path, problems: Problems) -> Splits:
    """If TEST holds the core test set, score on that, take dev from the rest, and drop the two dialect sentences."""
    test = splits.get("test", [])
    if "dev" in splits or not {each.speaker for each in test}.issuperset(CORE_TEST_SPEAKERS):
        return splits
    message = "as is customary for TIMIT, SA1 and SA2 are left out, test is the core set and dev is 50 other speakers"
    problems.warn(root, message, "For other splits, write manifests.")
    customary = {
        "train": splits.get("train", []),
        "dev": [each for each in test if each.speaker in DEV_SPEAKERS],
        "test": [each for each in test if each.speaker in CORE_TEST_SPEAKERS],
    }
    return {
        split: [each for each in kept if not each.id.endswith(("-sa1", "-sa2"))] for split, kept in customary.items()
    }


def _read_labels(path: Path) -> list[str]:
    labels = []
    for number, line in read_lines(path):
        fields = line.split(None, 2)
        if len(fields) == 3 and fields[0].isdecimal() and fields[1].isdecimal():
            labels.append(fields[2].strip())
        elif fields and path.suffix.lower() == ".txt":
            labels.append(line)
        elif fields:
            raise InputError(f"{path}:{number}: the line is not `FIRST_SAMPLE LAST_SAMPLE LABEL`")
    return labels
