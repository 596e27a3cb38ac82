"""A clip's sampled frames as one small picture."""

import cv2
import numpy as np

from vidmt.pipeline.data.video.decode import decode
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.records import Segment

HEIGHT = 160
QUALITY = 75


def strip(segment: Segment, sampling: Sampling, rows: list[int]) -> bytes:
    """A JPEG of those samples side by side."""
    tiles = []
    frames = (each[0] for piece in decode(segment, [sampling]) for each in piece[sampling].pixels)
    for row, frame in enumerate(frames):
        if row in rows:
            width = max(1, round(HEIGHT * frame.shape[1] / frame.shape[0]))
            tiles.append(cv2.resize(frame, (width, HEIGHT), interpolation=cv2.INTER_AREA))
    _, encoded = cv2.imencode(
        ".jpg", np.hstack(tiles)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, QUALITY]
    )
    return encoded.tobytes()
