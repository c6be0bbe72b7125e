from hypothesis import given, settings
from hypothesis import strategies as st

from senone.corpus.sharding import plan_shards, speaker_groups


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([None, "a", "b", "c"]), st.floats(0, 10)), min_size=1, max_size=30))
def test_each_utterance_is_in_one_shard_with_its_whole_speaker(utterances):
    speakers, durations = zip(*utterances, strict=True)
    shards = plan_shards(speakers, durations)
    assert all(shards) and sorted(index for shard in shards for index in shard) == list(range(len(speakers)))
    groups = [group for shard in shards for group in speaker_groups([speakers[index] for index in shard])]
    assert len(groups) == len(set(speakers) - {None}) + speakers.count(None)


def test_a_single_speaker_is_still_spread_out():
    assert [len(shard) for shard in plan_shards(["a"] * 720, [10] * 720)] == [90] * 8
