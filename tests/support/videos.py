"""Videos whose every frame shows its own number, in twelve black or white bars."""

import subprocess

import av
import numpy as np

from vidmt.pipeline.data.video.decode import decode
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.records import Segment

FPS, BITS = 10, 12
CODECS = {".webm": "libvpx", ".avi": "mpeg4"}


def run_ffmpeg(*arguments, program="ffmpeg"):
    command = [program, "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def pattern_video(path, seconds, options="", size="96x64"):
    """FFmpeg's moving test pattern, at 25 frames a second. `options` are for its output."""
    source = f"testsrc2=size={size}:duration={seconds}"
    run_ffmpeg("-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p", *options.split(), path)
    return path


def clock_video(path, seconds, start=0.0, size=(96, 64), fps=FPS, **muxer):
    """Keyframes are five seconds apart, so that a careless cut shows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer) as container:
        options = {"g": str(5 * fps), "sc_threshold": "0", "threads": "1"}
        stream = container.add_stream(CODECS.get(path.suffix, "libx264"), fps, options)
        stream.width, stream.height = size
        for number in range(round(start * fps), round((start + seconds) * fps)):
            bars = (number >> (np.arange(size[0]) * BITS // size[0]) & 1) * 255
            pixels = np.broadcast_to(bars[:, None].astype(np.uint8), (size[1], size[0], 3))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.copy(), "rgb24")))
        container.mux(stream.encode())
    return path


def rotate(path, degrees):
    """Writes the display matrix of an MP4, as a phone does."""
    content = bytearray(path.read_bytes())
    cos, sin = (round(f(np.radians(degrees))) << 16 for f in (np.cos, np.sin))
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = np.array([cos, sin, 0, -sin, cos], ">i4").tobytes()
    path.write_bytes(content)


def shown_time(pixels, fps=FPS):
    middles = ((np.arange(BITS) + 0.5) * pixels.shape[1] / BITS).astype(int)
    bits = pixels[len(pixels) // 2, middles].mean(axis=-1) > 127
    return int((bits << np.arange(BITS)).sum()) / fps


def sampled(segment, sampling=None, **options):
    """All of a segment's times and pixels."""
    sampling = sampling or Sampling(1.0)
    segment = segment if isinstance(segment, Segment) else Segment(str(segment))
    pieces = [piece[sampling] for piece in decode(segment, [sampling], **options)]
    return tuple(np.concatenate(column) for column in zip(*pieces, strict=True))


def seconds_in(segment):
    return [shown_time(frames[0]) for frames in sampled(segment)[1]]


def seconds_fetched(workspace, clip):
    with workspace.ledger() as ledger:
        video = ledger.downloads()[clip]
    assert video.state == "done", video
    return seconds_in(Segment(workspace.absolute(video.path), video.start, video.end))


def every_second(start, end):
    return [second + 0.5 for second in range(start, end)]
