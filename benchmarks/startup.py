"""How long the smallest jobs take."""

import sys
import tempfile

from benchmarks.clips import originals
from benchmarks.measure import VIDMT, Row, alternately, command_seconds, settings


def measure(bench):
    yield Row(
        "`vidmt --help`", "s", [command_seconds(*VIDMT, "--help") for _ in range(9)], target="0.3"
    )
    clip = originals(bench)[1][0]
    options = ("--features", "appearance", *settings("features.appearance.model=resnet18.a1_in1k"))
    script = (sys.executable, "-m", "benchmarks.baselines.one_clip")
    times = alternately(
        2 * bench.repeats,
        lambda: command_seconds(
            *VIDMT, "extract", clip, "-C", tempfile.mkdtemp(dir=bench.folder), *options
        ),
        lambda: command_seconds(*script, clip, bench.folder / "out.npy"),
    )
    yield Row("`vidmt extract` of one clip with resnet18", "s", *times, "under 1.3x")
