"""What Prefect adds to a ten-minute extraction.

The two commands run side by side on a core each, so that the machine's moods touch both alike, and
Prefect's server has no spare core to hide on.
"""

import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks.clips import folder_of, originals
from benchmarks.measure import VIDMT, Row, command_seconds, settings
from reference.checkpoints import write_checkpoints

SECONDS = 600
TRIAL_CLIPS = 4, 20


def measure(bench):
    weights = write_checkpoints(bench.folder / "seeded") / "appearance.pth"
    options = ("--features", "appearance", *settings(f"features.appearance.weights={weights}"))
    paths, cores = originals(bench)[1], sorted(os.sched_getaffinity(0))[:2]

    def side_by_side(*jobs):
        def extract(core, job):
            count, flags = job
            work = bench.folder / f"{core}-{count}"
            clips = folder_of(work / "clips", paths, count)
            command = (*VIDMT, "extract", clips, "-C", work, *options, *flags)
            return command_seconds("taskset", "--cpu-list", core, *command)

        with ThreadPoolExecutor() as threads:
            return [*threads.map(extract, cores, jobs)]

    few, more = side_by_side(*((count, ()) for count in TRIAL_CLIPS))
    count = round(SECONDS * (TRIAL_CLIPS[1] - TRIAL_CLIPS[0]) / (more - few))
    flow, plain = side_by_side((count, ["--flow"]), (count, []))
    yield Row(f"`extract --flow` of {count:,} clips", "s", [flow], [plain], "under 1.05x")
