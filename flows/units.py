"""`unit=phone`: a corpus whose words are phones, which every system then treats like any other."""

from dataclasses import replace

from senone.corpus.load import Corpus
from senone.corpus.records import Utterance
from senone.language.phone_transcripts import spell_in_phones


def in_phones(corpus: Corpus) -> Corpus:
    """An utterance keeps its own phone transcript, if it has one."""
    needed = {
        split: {word for each in utterances if not each.phones for word in each.words}
        for split, utterances in corpus.splits.items()
    }
    spelt = spell_in_phones(corpus.lexicon, set().union(*needed.values()), needed["train"])

    def phones(utterance: Utterance) -> tuple[str, ...]:
        return utterance.phones or tuple(phone for word in utterance.words for phone in spelt[word])

    splits = {split: tuple(replace(each, words=phones(each)) for each in own) for split, own in corpus.splits.items()}
    return replace(corpus, splits=splits, lexicon=None, lm=None, lm_text=None, grammar=None, unit="phone")
