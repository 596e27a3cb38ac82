"""The videos that tests and benchmarks share: the names of real ones, and drawn ones."""

import av
import numpy as np

from vidmt.pipeline.demo.drawing import COLOURS, Pen

# Ten seconds each, at 240p, 360p, 480p and 720p.
REAL = [
    "other/flipping_a_pancake.mkv",
    "vatex/Bfyp0C02sko_000248_000258.mp4",
    "vatex/5-xGskbsBgI_000055_000065.mp4",
    "vatex/y5xuvHpDPZQ_000005_000015.mp4",
]


def scene(random, height, width, things=3):
    """A drawn picture, with the box and class of each thing in it."""
    canvas = (random.integers(150, 220, 3) + random.integers(-12, 12, (height, width, 1))).astype(
        np.uint8
    )
    boxes, labels = [], random.integers(len(COLOURS), size=things)
    for column, label in enumerate(labels):
        size = random.uniform(0.5, 1) * min(55, height / 2.3, width / things / 2.3)
        left, right = (width * n / things for n in (column, column + 1))
        centre = random.uniform([left + size, size], [right - size, height - size])
        draw, colour = [*COLOURS.items()][label]
        draw(Pen(canvas, centre, size), colour)
        boxes.append([*(centre - size), *(centre + size)])
    return canvas, np.array(boxes, np.float32), labels + 1


def drawn_clip(path, seconds=10.0, height=360, width=640, fps=30):
    picture, _, _ = scene(np.random.default_rng(0), height, width)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"preset": "veryfast"})
        stream.height, stream.width = height, width
        for frame in range(round(seconds * fps)):
            pixels = np.roll(picture, 3 * frame, axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path
