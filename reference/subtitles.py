"""Simulated subtitles. Each cue's text is the number of the utterance that it belongs to."""

from vidmt.pipeline.data.subtitles.cues import Cue


def track(*cues):
    return [Cue(start, end, str(text), line) for line, (start, end, text) in enumerate(cues)]


def speech(chance, count):
    end = 20
    for number in range(count):
        start = end + chance.choice([0.1, 0.1, chance.uniform(0.1, 2), chance.uniform(2, 8)])
        end = start + chance.uniform(1.5, 4.5)
        yield start, end, number


def subtitled(chance, utterances, move=lambda time: time, error=0.1):
    """Leaves out a twentieth, splits a fifth, and misses each edge by up to `error` seconds."""
    cues = []
    for start, end, number in utterances:
        start, end = (move(time + chance.uniform(-error, error)) for time in (start, end))
        middle = start + (end - start) * chance.uniform(0.3, 0.7)
        if (kind := chance.random()) > 0.25:
            cues.append((start, end, number))
        elif kind > 0.05:
            cues += [(start, middle, number), (middle, end, number)]
    return track(*cues)


def in_both(source, target):
    return {cue.text for cue in source} & {cue.text for cue in target}
