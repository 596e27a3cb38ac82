"""What every extractor is given, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from vidmt.errors import VidmtError
from vidmt.records import Recipe

# Pixels in one batch: on a CPU as many as stay in cache, on a GPU enough to fill it.
BATCH_PIXELS = {"cpu": 620_000, "cuda": 20_000_000}


@dataclass(frozen=True)
class Setup:
    recipe: Recipe
    weights: Path | None  # None for "pretrained" and "random"
    config: Path | None  # where the model is named by a file
    device: torch.device
    dtype: torch.dtype

    @property
    def pretrained(self) -> bool:
        return self.recipe.weights == "pretrained"


class Extractor(nn.Module):
    """Takes uint8 [samples, frames, height, width, 3]; gives the arrays of `Features` by name."""

    input_pixels: int  # of one sample, once resized

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup

    @classmethod
    def load(cls, setup: Setup) -> Self:
        if setup.device.type == "cuda":
            # cuDNN otherwise rounds float32 to ten bits, which is not what `exact` promises.
            torch.backends.cudnn.allow_tf32 = False
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(0)  # random weights are the same every time
            try:
                return cls(setup).to(setup.device).eval()
            except VidmtError:
                raise
            except Exception as error:  # each library has its own for a failed download
                recipe, cause = setup.recipe, str(error).strip().partition("\n")[0]
                raise VidmtError(
                    f"could not load {recipe.model} ({setup.weights or recipe.weights}): {cause}\n"
                    f"Check features.{recipe.feature}.model, or point its `weights` at a file."
                ) from error

    @property
    def batch_size(self) -> int:
        return max(1, BATCH_PIXELS[self.setup.device.type] // self.input_pixels)


class Normalise(nn.Module):
    """Pixels from 0 to 255, channels second, to a network's input."""

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("scale", 1 / (255 * torch.tensor(std)))
        self.register_buffer("shift", -torch.tensor(mean) / torch.tensor(std))

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.addcmul(self.shift, pixels.movedim(1, -1).float(), self.scale).movedim(-1, 1)


def stills(samples: Tensor) -> Tensor:
    """Samples of one frame as [samples, 3, height, width], still channels-last in memory."""
    return samples[:, 0].permute(0, 3, 1, 2)
