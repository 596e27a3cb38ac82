"""Peak memory of `vidmt extract` as the job grows. Inputs are small, stored rows full-size."""

from benchmarks.clips import folder_of
from benchmarks.measure import VIDMT, Row, peak_megabytes, settings
from reference.clips import drawn_clip

SMALL = settings(
    "features.appearance.model=resnet18.a1_in1k",
    "features.appearance.size=64",
    "features.objects.weights=random",
    "features.objects.size=32",
    "features.objects.proposals=8",
)


def measure(bench):
    def peak(path):
        out = bench.folder / f"out-{path.name}"
        return [
            peak_megabytes(
                *VIDMT, "extract", path, "-C", out, "--features", "appearance,objects", *SMALL
            )
        ]

    short, hour = (drawn_clip(bench.folder / f"{s}.mp4", s, 240, 320, fps=1) for s in (4, 3600))
    few, many = (peak(folder_of(bench.folder / str(count), [short], count)) for count in (12, 1000))
    yield Row("Memory for 1,000 clips, against 12", "MB", many, few, "flat")
    yield Row("Memory for a one-hour video, against 12 short ones", "MB", peak(hour), few, "flat")
