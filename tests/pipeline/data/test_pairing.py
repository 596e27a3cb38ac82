"""Pairing cues. Each cue's text is the number of the utterance that it belongs to."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference.subtitles import in_both, speech, subtitled, track
from vidmt.pipeline.data.subtitles.pairing import pair_cues


def texts(pairing):
    return [tuple("".join(cue.text for cue in side) for side in pair) for pair in pairing.pairs]


def paired_rightly(pairing):
    sides = [[{cue.text for cue in side} for side in pair] for pair in pairing.pairs]
    assert all(source == target and len(source) == 1 for source, target in sides)
    return {text for source, _ in sides for text in source}


@given(st.integers(0, 2**32), st.floats(-15, 500), st.sampled_from([1, 25 / 24, 23.976 / 25]))
def test_every_utterance_is_paired_with_itself_whatever_the_offset(seed, offset, rate):
    chance = random.Random(seed)
    utterances = [*speech(chance, 120)]
    source = subtitled(chance, utterances)
    target = subtitled(chance, utterances, lambda time: rate * time + offset)
    pairing = pair_cues(source, chance.sample(target, len(target)))
    assert paired_rightly(pairing) == in_both(source, target)


ANY_TRACK = st.lists(st.tuples(st.floats(0, 60), st.floats(0, 60)), min_size=1, max_size=30)


@given(ANY_TRACK, ANY_TRACK)
def test_each_cue_is_in_one_pair_or_is_counted(one, other):
    tracks = [track(*((*each, n) for n, each in enumerate(times))) for times in (one, other)]
    pairing = pair_cues(*tracks)
    for side, unpaired in enumerate([pairing.unpaired_source, pairing.unpaired_target]):
        paired = [cue for pair in pairing.pairs for cue in pair[side]]
        assert sorted(cue.line for cue in paired + unpaired) == [*range(len(tracks[side]))]


def test_an_offset_that_changes_is_followed():
    chance = random.Random(0)
    utterances = [*speech(chance, 300)]
    cut, resumed = utterances[150][0], utterances[160][0]
    shorter = [each for each in utterances if not 150 <= each[2] < 160]
    source = subtitled(chance, shorter, lambda time: time - (resumed - cut) * (time > cut + 5))
    target = subtitled(chance, utterances)
    pairing = pair_cues(source, target)
    assert len(paired_rightly(pairing)) > 0.95 * len(in_both(source, target))
    assert pairing.offsets == pytest.approx([0, cut - resumed], abs=0.1)


def test_the_subtitles_of_another_film_pair_with_nothing():
    chance = random.Random(0)
    assert not pair_cues(*(subtitled(chance, speech(chance, 600)) for _ in "ab")).pairs


@pytest.mark.parametrize("offset", [0, 0.3, -1.5, 3, 10])
def test_evenly_spaced_cues_are_not_moved_by_a_multiple_of_their_spacing(offset):
    cues = [(10 + 4 * n, 13 + 4 * n, n) for n in range(30)]
    target = track(*((start + offset, end + offset, n) for start, end, n in cues))
    assert len(paired_rightly(pair_cues(track(*cues), target))) == 30


def test_credits_at_opposite_ends_do_not_move_evenly_spaced_cues():
    cues = [(4 * n, 3 + 4 * n, n) for n in range(30)]
    assert len(paired_rightly(pair_cues(track(*cues[:-1]), track(*cues[1:])))) == 28


@pytest.mark.parametrize(
    ("source", "target", "wanted"),
    [
        ([(0, 6, "a")], [(0, 2, "x"), (2, 4, "y"), (4, 6, "z")], [("a", "xyz")]),
        ([(0, 2, "a"), (2, 7, "b")], [(0, 4, "x"), (4, 7, "y")], [("ab", "xy")]),
        ([(0, 3, "a"), (3, 6, "b")], [(0, 3.4, "x"), (3.4, 6, "y")], [("a", "x"), ("b", "y")]),
        ([(0, 3, "a"), (0, 3, "b"), (0, 3, "a")], [(0, 3, "x")], [("ab", "x")]),
        (
            [(0, 20, "s"), (1, 3, "a"), (5, 8, "b")],
            [(1, 3, "x"), (5, 8, "y")],
            [("a", "x"), ("b", "y")],
        ),
        ([(0, 20, "s"), (1, 3, "a")], [(0, 20, "t"), (1, 3, "x")], [("s", "t"), ("a", "x")]),
        ([(0, 9, "a")], [(0, 1, "x")], []),
        ([(0, 2, "a")], [(30, 32, "x")], []),
    ],
    ids=["split", "crossed", "loose", "speakers", "sign", "signs", "fragment", "apart"],
)
def test_which_cues_make_a_pair(source, target, wanted):
    assert texts(pair_cues(track(*source), track(*target))) == wanted
