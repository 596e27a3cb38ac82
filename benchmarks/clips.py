"""The videos that benchmarks run on."""

from reference.clips import REAL, drawn_clip
from vidmt.pipeline.data.sources.cutting import cut


def originals(bench):
    """A GPU's targets are stated for 360p and 720p apart."""
    if bench.shared is None:
        return "drawn 360p", [drawn_clip(bench.folder / "drawn.mp4")]
    if bench.device == "cuda":
        return "real 360p", [bench.shared / "clips" / REAL[1]]
    return "real 240p to 720p", [bench.shared / "clips" / name for name in REAL]


def large_original(bench):
    if bench.shared is None:
        return drawn_clip(bench.folder / "drawn-720p.mp4", height=720, width=1280)
    return bench.shared / "clips" / REAL[3]


def as_downloaded(bench, video):
    """The video as `vidmt fetch` encodes a download, which takes ffmpeg."""
    file = bench.folder / "downloaded.mp4"
    if not file.exists() and (complaint := cut(str(video), 0, 10, file)):
        raise RuntimeError(complaint)
    return file


def folder_of(folder, paths, count):
    folder.mkdir(parents=True)
    for number in range(count):
        path = paths[number % len(paths)]
        (folder / f"{number:04d}{path.suffix}").symlink_to(path)
    return folder
