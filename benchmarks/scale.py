"""A finished workspace of VATEX's size and of ten times that.

Its ledger and store are filled through the product's own writers, with simulated downloads and
features, as if every clip had come slowly enough to make the most parts.
"""

import json

import numpy as np

from benchmarks.clips import drawn_clip
from benchmarks.measure import VIDMT, Row, command_seconds, peak_megabytes, run
from vidmt.pipeline.api import Pipeline
from vidmt.pipeline.data.sources.checker import STAMP_VERSION, request, span, stamp
from vidmt.pipeline.features.publisher import Publisher
from vidmt.records import Features
from vidmt.storage import part_series
from vidmt.storage.ledger import Download, State

VATEX_CLIPS = 34_991
SETTINGS = """
[corpus]
train = "train.json"
test = "test.json"
[videos]
sources = ["clips"]
[translator]
size = "small"
[training]
steps = 1
[search]
beam = 1
[study]
twin = false
"""


def measure(bench):
    part_series.MIN_SECONDS_PER_PART = 0
    for factor, width, limit in [(1, 1024, "1"), (10, 2, "5")]:
        folder, count = bench.folder / str(factor), factor * VATEX_CLIPS
        steps = fill(folder, clip_ids(bench, factor), width)
        times = [command_seconds(*VIDMT, "status", "-C", folder) for _ in range(bench.repeats)]
        yield Row(f"`vidmt status`, {count:,} clips", "s", times, target=limit)
        run(*VIDMT, "run", "-C", folder)
        for command in ("fetch", "extract", "run"):
            times = [command_seconds(*VIDMT, command, "-C", folder)]
            yield Row(
                f"`vidmt {command}` with nothing to do, {count:,} clips",
                "s",
                times,
                target="12" if command == "run" else "seconds",
            )
        memory = [peak_megabytes(*VIDMT, "extract", "-C", folder)]
        yield Row(f"Memory of that `vidmt extract`, {count:,} clips", "MB", memory)
        if factor == 1:
            files = sum(path.is_file() for path in steps.workspace.stores.rglob("*"))
            yield Row(
                f"Object store of {count:,} clips of 10 x 36 x 1024",
                "files",
                [files],
                target="2,000",
            )


def clip_ids(bench, factor):
    if bench.shared:
        ids = [line.split()[0] for line in (bench.shared / "vatex/all-clips.tsv").open()][1:]
    else:
        ids = [f"video{number:06d}_000000_000010" for number in range(VATEX_CLIPS)]
    return [
        f"{clip[:12]}{copy}{clip[13:19]}{copy}{clip[20:]}" for copy in range(factor) for clip in ids
    ]


def fill(folder, ids, width):
    video = drawn_clip(folder / "clips/video.mp4", seconds=1)
    (folder / "vidmt.toml").write_text(SETTINGS)
    captions = {
        "enCap": ["A man in a red shirt is climbing down a rock while two people watch him."] * 10,
        "chCap": ["一个穿红衬衫的男人正从岩石上爬下来，两个人在看着他。"] * 10,
    }
    for split, clips in {"train": ids[20:], "test": ids[:20]}.items():
        records = [{"videoID": clip, **captions} for clip in clips]
        (folder / f"{split}.json").write_text(json.dumps(records, ensure_ascii=False))
    steps = Pipeline(folder)
    clips, rows, found = steps.corpus.clips.values(), 10 if width > 2 else 1, stamp(video)
    shapes = [((36, width), np.float16), ((), float), ((36, 4), "f4"), ((36,), "f4"), ((36,), "i2")]
    features = Features(*(np.ones((rows, *shape), dtype) for shape, dtype in shapes))
    with steps.workspace.ledger() as ledger:
        ledger.set_corpus(clips)
        done = Download(
            "", State.DONE, "clips", path="clips/video.mp4", stamp=STAMP_VERSION + found
        )
        ledger.record_downloads(
            done._replace(clip=clip.id, request=request(clip), digest=f"{span(clip)}/")
            for clip in clips
        )
        recipe = steps.workspace.recipe("objects")
        with Publisher(steps.workspace, ledger).series(recipe, len(clips)) as store:
            for clip in clips:
                store.append(features)
                store.end_clip(clip.id, f"{span(clip)}/")
    return steps
