"""Drawing the demo's clips."""

from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np

SIDE, FPS, SECONDS = 160, 15, 2
PLACES = [(46, 64), (114, 96)]
REACH = 12  # pixels that a thing moves to each side
Colour = tuple[int, int, int]
DARK, LIGHT = (30, 30, 30), (245, 245, 245)


class Pen:
    """Draws around a point, in units of the thing's own size."""

    def __init__(self, canvas: np.ndarray, centre: np.ndarray, size: float) -> None:
        self.canvas, self.centre, self.size = canvas, centre, size

    def _points(self, coordinates: tuple[float, ...]) -> np.ndarray:
        return (np.reshape(coordinates, (-1, 2)) * self.size + self.centre).round().astype(np.int32)

    def fill(self, colour: Colour, *corners: float) -> None:
        cv2.fillPoly(self.canvas, [self._points(corners)], colour, cv2.LINE_AA)

    def line(self, colour: Colour, *corners: float) -> None:
        cv2.polylines(self.canvas, [self._points(corners)], False, colour, 2, cv2.LINE_AA)

    def oval(self, colour: Colour, x: float, y: float, width: float, height: float) -> None:
        axes = (round(width * self.size), round(height * self.size))
        cv2.ellipse(self.canvas, self._points((x, y))[0].tolist(), axes, 0, 0, 360, colour, -1)


def box(pen: Pen, colour: Colour) -> None:
    pen.fill(colour, -1, -0.3, 0.6, -0.3, 0.6, 0.7, -1, 0.7)
    pen.fill(LIGHT, -1, -0.3, -0.6, -0.7, 1, -0.7, 0.6, -0.3)
    pen.fill(DARK, 0.6, -0.3, 1, -0.7, 1, 0.3, 0.6, 0.7)


def dustbin(pen: Pen, colour: Colour) -> None:
    pen.fill(colour, -0.65, -0.6, 0.65, -0.6, 0.45, 1, -0.45, 1)
    pen.fill(DARK, -0.75, -0.6, -0.6, -0.9, 0.6, -0.9, 0.75, -0.6)
    for x in (-0.3, 0, 0.3):
        pen.line(DARK, x, -0.4, 0.8 * x, 0.8)


def club(pen: Pen, colour: Colour) -> None:
    pen.fill(colour, -0.95, 0.85, -0.85, 0.95, 0.95, -0.6, 0.6, -0.95)
    pen.oval(colour, 0.77, -0.77, 0.25, 0.25)
    pen.line(DARK, -0.9, 0.9, -0.5, 0.5)


def flying_bat(pen: Pen, colour: Colour) -> None:
    for s in (-1, 1):
        pen.fill(
            colour, 0, -0.2, s * 0.6, -0.7, s * 1.1, 0.3, s * 0.7, 0, s * 0.5, 0.4, s * 0.3, 0.1
        )
        pen.fill(DARK, 0, -0.3, s * 0.2, -0.7, s * 0.2, -0.2)
    pen.oval(DARK, 0, 0, 0.2, 0.45)


Drawing = Callable[[Pen, Colour], None]
COLOURS: dict[Drawing, Colour] = {
    box: (190, 130, 60),
    dustbin: (40, 140, 60),
    club: (220, 200, 40),
    flying_bat: (70, 40, 100),
}


def write_clip(
    path: Path, things: Sequence[Drawing], vertical: bool, random: np.random.Generator
) -> None:
    """Shades, sizes and places are random, so that no single frame tells how the things move."""
    background = np.tile(random.integers(150, 220, 3).astype(np.uint8), (SIDE, SIDE, 1))
    colours = (
        [COLOURS[draw] for draw in things] + random.integers(-25, 25, (len(things), 3))
    ).tolist()
    places = random.permutation(PLACES) + random.uniform(-8, 8, 2)
    size, phase = random.uniform(28, 33), random.uniform(0, 2 * np.pi)
    direction = np.array([0, 1] if vertical else [1, 0])
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "threads": "1"})
        stream.width = stream.height = SIDE
        for frame in range(FPS * SECONDS):
            canvas = background.copy()
            offset = REACH * np.sin(phase + 2 * np.pi * frame / FPS) * direction
            for draw, colour, place in zip(things, colours, places, strict=True):
                draw(Pen(canvas, place + offset, size), colour)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(canvas, "rgb24")))
        container.mux(stream.encode())
