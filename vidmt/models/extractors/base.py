"""The base class of all extractors, vidmt's own and users'."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from vidmt.models.extractors.convolution import FusedConvolution
from vidmt.models.extractors.linear import FusedLinear
from vidmt.records import Recipe


@dataclass(frozen=True)
class Setup:
    """What an extractor is built from.

    Attributes:
        recipe: The feature's settings, such as `size`, `boxes` and `proposals`.
        weights: The file that the `weights` setting names; None for "pretrained" and "random".
        config: The file or folder that the `model` setting names, if it names one.
    """

    recipe: Recipe
    weights: Path | None = None
    config: Path | None = None

    @property
    def pretrained(self) -> bool:
        return self.recipe.weights == "pretrained"


class Extractor(nn.Module):
    """Turns video frames into features. Name a subclass as `model = "package.module:Class"`.

    Build the network in `__init__`, in float32 on the CPU, and write `forward`. vidmt moves the
    extractor to the device, puts it in eval mode, batches the frames and stores the results.

    Args:
        setup: The feature's settings and its weights file.

    Attributes:
        input_pixels: The pixels of one sample once resized, from which the batch size follows.
        float32_only: Whether `precision = "fast"` should leave the model in float32.
        check_bfloat16: Whether a first batch in bfloat16 is compared with float32, as one in
            float16 always is.
        label_names: For objects, the name of each class, by its number. The store keeps them.
    """

    input_pixels = 224 * 224
    float32_only = False
    check_bfloat16 = True
    label_names: Sequence[str] | None = None

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup = setup
        self._autocast_dtype = torch.float32

    def forward(self, samples: Tensor) -> Tensor | Mapping[str, Tensor]:
        """Compute the features of a batch. A sample's result must not depend on the others.

        Args:
            samples: uint8 RGB [samples, frames, height, width, 3], on the device. Appearance and
                objects get one whole frame a sample, and motion gets eight, cropped to `size`.

        Returns:
            The values, [samples, width], or [samples, boxes, width] for objects, or
            [samples, grid * grid, width] if the recipe has a `grid`. Objects may instead give a
            mapping with "values" and any of "boxes" [samples, boxes, 4] (x1, y1, x2, y2 as
            fractions of the frame), "scores" and "labels" (both [samples, boxes]; the label -1
            marks an empty slot).
        """
        raise NotImplementedError(f"{type(self).__name__} has no `forward` method")

    def autocast(self) -> AbstractContextManager:
        """Mixed precision for the part of `forward` that can bear it.

        Returns:
            A context that runs in half precision under `precision = "fast"`, for as long as the
            results agree with float32, and that otherwise changes nothing.
        """
        if self._autocast_dtype == torch.float32:
            return nullcontext()
        device = next(self.parameters(), torch.empty(0)).device.type
        return torch.autocast(device, self._autocast_dtype)

    def set_dtype(self, dtype: torch.dtype) -> None:
        """Choose the number format of later batches. vidmt calls this; weights stay in float32.

        Args:
            dtype: float32, float16 or bfloat16.
        """
        self._autocast_dtype = dtype
        for layer in self.modules():
            if isinstance(layer, FusedConvolution | FusedLinear):
                layer.set_dtype(dtype)


class ResizingExtractor(Extractor):
    """One whose network takes a single shape, so that frames of any size can share a batch.

    Its `forward` is given what `preprocess` returns.
    """

    def preprocess(self, samples: Tensor) -> Tensor:
        raise NotImplementedError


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
