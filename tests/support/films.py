"""Subtitle files as users have them, and an extractor that reads a drawn film's clock."""

import torch

from tests.support.videos import BITS, FPS
from vidmt.models.extractors.base import Extractor

ASS_HEADER = """[Script Info]
; A comment
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,20

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""


def clock(seconds, suffix=".srt"):
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    text = f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
    return {".srt": text.replace(".", ","), ".vtt": text, ".ass": text[1:-1]}[suffix]


def subtitle_text(cues, suffix=".srt"):
    """`cues` are (start, end, text)."""
    timed = [(clock(start, suffix), clock(end, suffix), text) for start, end, text in cues]
    if suffix == ".ass":
        lines = (f"Dialogue: 0,{a},{b},Default,,0,0,0,,{text}" for a, b, text in timed)
        return ASS_HEADER + "".join(line.replace("\n", r"\N") + "\n" for line in lines)
    blocks = (f"{n}\n{a} --> {b}\n{text}\n\n" for n, (a, b, text) in enumerate(timed, start=1))
    return "WEBVTT\n\n" * (suffix == ".vtt") + "".join(blocks)


def write_subtitles(file, cues):
    """With a BOM and CRLF."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(subtitle_text(cues, file.suffix.lower()), "utf-8-sig", newline="\r\n")
    return file


class Bars(Extractor):
    """The bits of the frame's number in a `clock_video`."""

    def forward(self, samples):
        height, width = samples.shape[2:4]
        middles = ((torch.arange(BITS) + 0.5) * width / BITS).long()
        return (samples[:, 0, height // 2, middles, 1] > 127).float()


def seconds_shown(features):
    return [
        sum(int(bit) << place for place, bit in enumerate(row)) / FPS for row in features.values
    ]
