"""A detector that takes no time."""

import torch

from tests.support.mylab import Colours

NAMES = ["top left", "<b>top right</b>", "bottom left", "bottom right"]
BOXES = [[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5], [0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1], [0, 0, 0, 0]]


class Quarters(Colours):
    """Each frame's quarters as its objects, and an empty slot."""

    label_names = NAMES

    def forward(self, samples):
        parts = [quarter for half in samples.chunk(2, 2) for quarter in half.chunk(2, 3)]
        values = torch.stack([*map(super().forward, [*parts, samples])], 1)
        fixed = {"boxes": BOXES, "labels": [0, 1, 2, 3, -1], "scores": [0.9, 0.8, 0.7, 0.6, 0]}
        extras = {name: torch.tensor([each] * len(samples)) for name, each in fixed.items()}
        return {"values": values} | extras
