"""Extractors as a user would write them, right and wrong."""

import ctypes
import os

import torch
from torch import nn

from vidmt.models.extractors.base import Extractor


class Colours(Extractor):
    """The mean colour, through a linear layer."""

    def __init__(self, setup):
        super().__init__(setup)
        self.layer = nn.Linear(3, 8)

    def forward(self, samples):
        with self.autocast():
            return self.layer(samples.float().mean(dim=(1, 2, 3)))


class Halves(Colours):
    """Each frame's upper and lower half as its two objects."""

    def forward(self, samples):
        values = torch.stack([super(Halves, self).forward(half) for half in samples.chunk(2, 2)], 1)
        boxes = values.new_tensor([[0, 0, 1, 0.5], [0, 0.5, 1, 1]])
        return {"values": values, "boxes": boxes.expand(len(samples), 2, 4)}


class Noisy(Colours):
    def __init__(self, setup):
        super().__init__(setup)
        print("loading, from Python")
        os.write(1, b"loading, from a descriptor\n")

    def forward(self, samples):
        print("running, from Python")
        ctypes.CDLL(None).puts(b"running, from C")
        return super().forward(samples)


class Steep(Colours):
    """On bright frames, a value on the way exceeds float16's range, though the result does not."""

    def __init__(self, setup):
        super().__init__(setup)
        nn.init.constant_(self.layer.weight, 200)

    def forward(self, samples):
        return super().forward(samples) / 100


class Unpooled(Extractor):
    def forward(self, samples):
        return samples


class Listed(Extractor):
    def forward(self, samples):
        return [1.0] * len(samples)


class Misnamed(Colours):
    def forward(self, samples):
        return {"features": super().forward(samples)}


class Ragged(Extractor):
    def forward(self, samples):
        return samples[:, 0, 0, :, 0]


class Failing(Extractor):
    def forward(self, samples):
        return {}["weights"]
