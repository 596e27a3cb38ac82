"""Pairing the cues of two languages by their overlap in time."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vidmt.pipeline.data.subtitles.cues import Cue
from vidmt.pipeline.data.subtitles.sync import synchronize

# Two cues belong together if they share half of the shorter one, or this many seconds.
MIN_SHARE, MIN_SHARED_SECONDS = 0.5, 1.0
MIN_IOU = 0.45  # of a pair's two sides, in time
MAX_MERGED = 6  # cues on one side of a pair
MAX_ON_SCREEN = 32  # of more cues at once, only the latest are compared


class Pair(NamedTuple):
    """Cues that say the same thing, in order of time and on the source's clock."""

    source: list[Cue]
    target: list[Cue]


class Pairing(NamedTuple):
    """`rate` and `offsets` are those by which the target's times were moved."""

    pairs: list[Pair]
    unpaired_source: list[Cue]
    unpaired_target: list[Cue]
    rate: float = 1.0
    offsets: Sequence[float] = ()


def pair_cues(source: Sequence[Cue], target: Sequence[Cue]) -> Pairing:
    """Each cue is in one pair or unpaired, but for repeats of one text at the same times."""
    source, target = distinct(source), distinct(target)
    sources, targets = ([cue for cue in cues if cue.end > cue.start] for cues in (source, target))
    if not (sources and targets):
        return Pairing([], source, target)
    targets, rate, offsets = synchronize(targets, sources)
    # A sign that stays up during a conversation would join all of it into one pair.
    pairs = _pairs(_without_signs(sources), _without_signs(targets))
    pairs += _pairs(*_unpaired(sources, targets, pairs))
    pairs.sort(key=lambda pair: _order(pair.source[0]))
    return Pairing(pairs, *_unpaired(source, target, pairs), rate, offsets)


def distinct(cues: Iterable[Cue]) -> list[Cue]:
    """In order of time. SubStation repeats a cue in several layers to give it an outline."""
    first: dict[tuple[float, float, str], Cue] = {}
    for cue in sorted(cues, key=_order):
        first.setdefault(cue[:3], cue)
    return [*first.values()]


def span(cues: Sequence[Cue]) -> Cue:
    """The time from the first of them to the last."""
    return Cue(min(cue.start for cue in cues), max(cue.end for cue in cues), "")


def _order(cue: Cue) -> tuple[float, int]:
    return cue.start, cue.line


def _length(cue: Cue) -> float:
    return cue.end - cue.start


def _shared(one: Cue, other: Cue) -> float:
    return min(one.end, other.end) - max(one.start, other.start)


def _overlapping(cues: Sequence[Cue]) -> Iterator[tuple[int, int]]:
    """The places of cues that are on screen together, by a sweep in order of time."""
    showing: deque[int] = deque()
    for number in sorted(range(len(cues)), key=lambda number: cues[number].start):
        start = cues[number].start
        showing = deque((other for other in showing if cues[other].end > start), MAX_ON_SCREEN)
        yield from ((other, number) for other in showing)
        showing.append(number)


def _without_signs(cues: list[Cue]) -> list[Cue]:
    signs = set()
    for places in _overlapping(cues):
        short, long = sorted((cues[place] for place in places), key=_length)
        if _length(long) >= 2 * _length(short) and _shared(short, long) > _length(short) / 2:
            signs.add(long)
    return [cue for cue in cues if cue not in signs]


def _pairs(source: list[Cue], target: list[Cue]) -> list[Pair]:
    cues = source + target
    parents = [*range(len(cues))]

    def root(place: int) -> int:
        while parents[place] != place:
            parents[place] = parents[parents[place]]
            place = parents[place]
        return place

    for one, other in _overlapping(cues):
        enough = min(MIN_SHARE * min(_length(cues[one]), _length(cues[other])), MIN_SHARED_SECONDS)
        if (one < len(source)) != (other < len(source)) and _shared(
            cues[one], cues[other]
        ) >= enough:
            parents[root(other)] = root(one)
    groups: dict[int, Pair] = defaultdict(lambda: Pair([], []))
    for place, cue in enumerate(cues):
        groups[root(place)][place >= len(source)].append(cue)
    return [pair for pair in groups.values() if _is_plausible(pair)]


def _is_plausible(pair: Pair) -> bool:
    if not all(0 < len(side) <= MAX_MERGED for side in pair):
        return False
    sides = [*map(span, pair)]
    return _shared(*sides) >= MIN_IOU * _length(span(sides))


def _unpaired(
    source: Sequence[Cue], target: Sequence[Cue], pairs: list[Pair]
) -> tuple[list[Cue], list[Cue]]:
    """A cue is known by its line, since its times may have been moved."""
    sources = {cue.line for pair in pairs for cue in pair.source}
    targets = {cue.line for pair in pairs for cue in pair.target}
    return (
        [cue for cue in source if cue.line not in sources],
        [cue for cue in target if cue.line not in targets],
    )
