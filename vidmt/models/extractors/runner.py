"""Running one extractor in batches, in half precision for as long as that proves right."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from vidmt.errors import VidmtError
from vidmt.models.extractors.base import Extractor, ResizingExtractor
from vidmt.models.extractors.failures import describe
from vidmt.models.extractors.outputs import Outputs, agree, as_stored
from vidmt.models.hardware import working_dtype
from vidmt.progress import log

CPU_BATCH_PIXELS = 620_000  # as many as stay in cache
GPU_BYTES_PER_PIXEL = 1600  # the detector's batch then takes at most half of the card's memory
MAX_GPU_BATCH = 160
MAX_GPU_BATCH_PIXELS = 48_000_000
GPU_BATCH_SHAPES = 8  # cuDNN makes new plans for each, so a short batch is padded to one of them
CHECKED_SAMPLES = 10


def number_format(device: torch.device, precision: str) -> torch.dtype:
    """float16 has three more bits than bfloat16, so on a GPU no layer needs to stay in float32."""
    if device.type == "cuda" and precision == "fast":
        return torch.float16
    return working_dtype(device, precision)


class Runner:
    """Calling it queues work on the device; only the first batch waits for a result."""

    def __init__(
        self, extractor: Extractor, device: torch.device, dtype: torch.dtype, batch_size: int | None
    ) -> None:
        self.extractor, self.device, self.recipe = extractor, device, extractor.setup.recipe
        self.batch_size = batch_size or _default_batch_size(extractor.input_pixels, device)
        # Rounding changes a few patches of some pictures entirely, which no first batch can show.
        self._use(torch.float32 if extractor.float32_only or self.recipe.grid else dtype)
        self._checked = self.dtype == torch.bfloat16 and not extractor.check_bfloat16
        self._row_shapes: dict[str, list[int]] = {}

    @property
    def mixes_shapes(self) -> bool:
        return isinstance(self.extractor, ResizingExtractor)

    @torch.inference_mode()
    def __call__(self, *groups: Tensor) -> Outputs:
        """The rows of all the groups, in order. Only a runner that `mixes_shapes` takes several."""
        batches, done, total = [], 0, sum(map(len, groups))
        while done < total:
            count = min(self.batch_size, total - done)
            slices = [*_slices(groups, done, done + count)]
            try:
                batches.append(self._run_checked(self._batch_of(slices)))
                done += count
            except torch.OutOfMemoryError as error:
                if count == 1:
                    raise self._failure(error, slices[0]) from error
                self.batch_size = count // 2
                log.warning(
                    f"Out of memory; {self.recipe.feature} goes on in batches of {self.batch_size}."
                )
        return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}

    def fall_back(self, reason: str) -> None:
        if self.dtype != torch.float32:
            log.warning(
                f"{self.recipe.model} {reason} in {str(self.dtype).removeprefix('torch.')}; "
                "it goes on in float32, which is slower."
            )
            self._use(torch.float32)

    def _use(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.extractor.set_dtype(dtype)

    def _batch_of(self, slices: list[Tensor]) -> Tensor:
        if isinstance(self.extractor, ResizingExtractor):
            try:
                slices = [*map(self.extractor.preprocess, slices)]
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                raise self._failure(error, slices[0]) from error
            if len({each.shape[1:] for each in slices}) > 1:
                raise VidmtError(f"{self.recipe.model} does not resize all frames to one shape")
        return torch.cat(slices) if len(slices) > 1 else slices[0]

    def _run_checked(self, batch: Tensor) -> Outputs:
        if self.dtype == torch.float32:
            return self._run(batch)
        exact = None if self._checked else self._run_in_float32(batch[:CHECKED_SAMPLES])
        try:
            outputs = self._run(batch)
        except VidmtError as error:
            # If float32 fails too, the number format was not to blame, and nothing is said of it.
            outputs = self._run_in_float32(batch)
            self.fall_back(f"failed ({describe(error.__cause__ or error)})")
            return outputs
        if exact is not None and not agree(outputs, exact):
            self.fall_back("gives other features")
            return self._run(batch)
        self._checked = True
        return outputs

    def _run_in_float32(self, batch: Tensor) -> Outputs:
        dtype = self.dtype
        self._use(torch.float32)
        try:
            return self._run(batch)
        finally:
            self._use(dtype)

    def _run(self, batch: Tensor) -> Outputs:
        count = len(batch)
        if self.dtype == torch.float16:
            step = -(-self.batch_size // GPU_BATCH_SHAPES)
            if spare := min(-count % step, self.batch_size - count):
                batch = torch.cat([batch, batch[-1:].expand(spare, *batch.shape[1:])])
        try:
            # TF32 is not float32. `benchmark` costs seconds for each shape, and gains nothing here.
            with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
                returned = self.extractor(batch)
        except (VidmtError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise self._failure(error, batch) from error
        outputs = as_stored(returned, len(batch), self.recipe)
        shapes = {name: [*output.shape[1:]] for name, output in outputs.items()}
        self._row_shapes = self._row_shapes or shapes
        if shapes != self._row_shapes:
            raise VidmtError(
                f"{self.recipe.model} returned rows of {self._row_shapes} and then of {shapes}; "
                "all rows of a store must have one shape"
            )
        return {name: output[:count] for name, output in outputs.items()}

    def _failure(self, error: Exception, batch: Tensor) -> VidmtError:
        return VidmtError(
            f"{self.recipe.model} failed on frames of shape {[*batch.shape]}: {describe(error)}\n"
            f"Check the settings under features.{self.recipe.feature}."
        )


def _slices(groups: Sequence[Tensor], start: int, stop: int) -> Iterator[Tensor]:
    """What `torch.cat(groups)[start:stop]` would hold of each group."""
    for group in groups:
        if start < len(group) and stop > 0:
            yield group[max(start, 0) : stop]
        start, stop = start - len(group), stop - len(group)


def _default_batch_size(input_pixels: int, device: torch.device) -> int:
    if device.type != "cuda":
        return max(1, CPU_BATCH_PIXELS // input_pixels)
    memory = torch.cuda.get_device_properties(device).total_memory
    fitting = min(memory // GPU_BYTES_PER_PIXEL, MAX_GPU_BATCH_PIXELS) // input_pixels
    size = MAX_GPU_BATCH
    while size > max(1, fitting):
        size //= 2
    return size
