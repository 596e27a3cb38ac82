"""A film's 1,200 cues against the whole film as one clip, through `vidmt fetch` and `extract`."""

import json
import shutil
import time
from fractions import Fraction
from functools import partial

import av

from benchmarks.measure import VIDMT, Row, alternately, peak_megabytes, run
from reference.clips import drawn_clip

MINUTES, CUES, CUE_SECONDS = 90, 1200, 3
FPS, KEYFRAME_SECONDS = 24, 10  # x264 puts a keyframe at least every 250 frames
SETTINGS = """
device = "{device}"
[corpus]
train = "train.jsonl"
[features.appearance]
model = "resnet18.a1_in1k"
size = 64
[translator]
streams = ["appearance"]
"""


def drawn_film(path, minutes):
    """One drawn scene from keyframe to keyframe, repeated without being encoded again."""
    scene = drawn_clip(path.with_suffix(".mp4"), KEYFRAME_SECONDS, 180, 320, FPS)
    with av.open(str(path), "w") as film:
        stream = None
        for start in range(0, 60 * minutes, KEYFRAME_SECONDS):
            with av.open(str(scene)) as source:
                stream = stream or film.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        shift = int(Fraction(start) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        film.mux(packet)
    return path


def cues_of(film, minutes):
    spacing = 60 * MINUTES / CUES
    starts = (number * spacing + 0.73 for number in range(CUES * minutes // MINUTES))
    return [
        {"clip": f"cue{number}", "path": str(film), "start": start, "end": start + CUE_SECONDS}
        for number, start in enumerate(starts)
    ]


def seconds_and_megabytes(bench, rows):
    folder = bench.folder / "workspace"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "vidmt.toml").write_text(SETTINGS.format(device=bench.device))
    lines = (json.dumps(row | {"source": "A cue.", "target": "字幕。"}) for row in rows)
    (folder / "train.jsonl").write_text("\n".join(lines))
    began = time.perf_counter()
    peak = max(peak_megabytes(*VIDMT, step, "-C", folder) for step in ("fetch", "extract"))
    seconds = time.perf_counter() - began
    again = json.loads(run(*VIDMT, "extract", "-C", folder, "--json"))
    assert again["appearance"]["up_to_date"] == len(rows)
    return seconds, peak


def measure(bench):
    film, third = (drawn_film(bench.folder / f"{n}.mkv", n) for n in (MINUTES, MINUTES // 3))
    corpora = cues_of(film, MINUTES), [{"clip": "film", "path": str(film)}]
    results = alternately(
        bench.repeats, *(partial(seconds_and_megabytes, bench, c) for c in corpora)
    )
    (seconds, peak), (whole_seconds, _) = (map(list, zip(*each, strict=True)) for each in results)
    work = "1,200 cues of a drawn 90-minute film at 180p"
    yield Row(f"{work}, against the film as one clip", "s", seconds, whole_seconds, "1x or less")
    _, fewer = seconds_and_megabytes(bench, cues_of(third, MINUTES // 3))
    yield Row(f"Memory for {work}, against 400 of 30 minutes", "MB", peak, [fewer], "flat")
