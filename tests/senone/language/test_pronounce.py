import itertools

from senone.language.lexicon import Pronunciation
from senone.language.pronounce import complete_lexicon


def spoken(lexicon):
    return {word: [" ".join(each.phones) for each in pronunciations] for word, pronunciations in lexicon.items()}


def test_english_gets_cmudict_without_stress():
    lexicon = complete_lexicon(None, ["YES-NO", "<UNK>", "!SIL"], iter(["YES", "NO", "READ", "[NOISE]"]))
    assert spoken(lexicon) == {
        "!SIL": ["SIL"],
        "NO": ["N OW"],
        "READ": ["R EH D", "R IY D"],
        "YES": ["Y EH S"],
        "YES-NO": ["Y EH S N OW"],
    }


def test_other_languages_get_the_letters_that_training_shows():
    lexicon = complete_lexicon(None, ["AÚN", "KIWI", "THE"], ["AÑO", "L'UN", "한"])
    assert spoken(lexicon) == {"AÑO": ["A Ñ O"], "AÚN": ["A U N"], "L'UN": ["L U N"], "한": ["ᄒ ᅡ ᆫ"]}


def test_a_given_lexicon_teaches_the_missing_words():
    words = map("".join, itertools.product("BDKMST", "AEIOU", "BDKMST", "AEIOU"))
    given = {word: (Pronunciation(tuple(word.lower())),) for word in words} | {"B2": (Pronunciation(("b", "u")),)}
    lexicon = complete_lexicon(given, ["MISOKA", "BABA-TODESU", "QUIZ", "22", "[NOISE]"], ["BABA"])
    added = {word: lexicon.pop(word) for word in lexicon.keys() - given.keys()}
    assert lexicon == given
    assert spoken(added) == {"MISOKA": ["m i s o k a"], "BABA-TODESU": ["b a b a t o d e s u"]}


def test_a_small_lexicon_only_joins_what_it_has():
    given = {"NO": (Pronunciation(("N", "OW")),)}
    assert spoken(complete_lexicon(given, ["ON", "NO-NO"], ["NO"])) == {"NO": ["N OW"], "NO-NO": ["N OW N OW"]}
