"""Running the extractors on decoded frames, in batches that span clips."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np
import torch

from vidmt.models.catalogue import extractor_class
from vidmt.models.extractors.base import Extractor, Setup
from vidmt.models.hardware import choose_device, keep_freed_memory, working_dtype
from vidmt.pipeline.extract.decoding import Delivery
from vidmt.pipeline.video.decode import Samples
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import Features

# A wave is the frames that are gathered before the models run.
WAVE_SAMPLES = {"cpu": 10, "cuda": 160}
WAVE_BYTES = 2**29


def load_extractor(workspace: Workspace, feature: str, device: torch.device) -> Extractor:
    recipe, settings = workspace.recipe(feature), getattr(workspace.config.features, feature)
    weights, local = settings.weights, workspace.path(settings.model)
    file = None if weights in ("pretrained", "random") else workspace.path(weights)
    if weights == "random":
        log.warning(f"{feature} uses random weights, as asked; its features will mean little.")
    dtype = working_dtype(device, recipe.precision or "fast")
    return extractor_class(recipe).load(
        Setup(recipe, file, local if local.is_file() else None, device, dtype)
    )


class Inference:
    def __init__(self, workspace: Workspace, features: Iterable[str]) -> None:
        keep_freed_memory()
        self.device = choose_device(workspace.config.device)
        if self.device.index is not None:
            torch.cuda.set_device(self.device)  # else pinning memory takes room on the first GPU
        self.extractors = {name: load_extractor(workspace, name, self.device) for name in features}
        self.batch_sizes = {
            name: workspace.config.extraction.batch_size or extractor.batch_size
            for name, extractor in self.extractors.items()
        }

    def run(self, deliveries: Iterable[Delivery]) -> Iterator[tuple[Delivery, dict[str, Features]]]:
        """Each delivery, in order, with the features of its piece."""
        wave, samples, size = [], 0, 0
        for delivery in deliveries:
            wave.append(delivery)
            parts = (delivery.piece or {}).values()
            samples += max((len(part.times) for part in parts), default=0)
            size += sum(part.pixels.nbytes for part in parts)
            if not samples or samples >= WAVE_SAMPLES[self.device.type] or size >= WAVE_BYTES:
                yield from zip(wave, self._run_wave(wave), strict=True)
                wave, samples, size = [], 0, 0
        yield from zip(wave, self._run_wave(wave), strict=True)

    @torch.inference_mode()
    def _run_wave(self, wave: list[Delivery]) -> list[dict[str, Features]]:
        groups: dict[tuple[str, tuple[int, ...]], dict[int, Samples]] = defaultdict(dict)
        for place, (job, piece, _) in enumerate(wave):
            for feature, sampling in job.features.items():
                if piece and sampling in piece:
                    groups[feature, piece[sampling].pixels.shape[1:]][place] = piece[sampling]
        # Everything is queued on the device before anything is read back.
        outputs = {key: self._run_group(key[0], [*group.values()]) for key, group in groups.items()}
        results: list[dict[str, Features]] = [{} for _ in wave]
        for key, group in groups.items():
            arrays = {name: tensor.cpu().numpy() for name, tensor in outputs[key].items()}
            ends = accumulate(len(samples.times) for samples in group.values())
            for (place, (times, _)), end in zip(group.items(), ends, strict=True):
                rows = {name: array[end - len(times) : end] for name, array in arrays.items()}
                results[place][key[0]] = Features(times=times, **rows)
        return results

    def _run_group(self, feature: str, group: list[Samples]) -> dict[str, torch.Tensor]:
        """Frames of one shape, so that none is padded for another's sake."""
        frames = self._to_device([samples.pixels for samples in group])
        batches, done = [], 0
        while done < len(frames):
            batch = frames[done : done + self.batch_sizes[feature]]
            try:
                batches.append(self.extractors[feature](batch))
                done += len(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_sizes[feature] = len(batch) // 2
                log.warning(f"Out of memory; {feature} goes on in batches of {len(batch) // 2}.")
        return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}

    def _to_device(self, arrays: list[np.ndarray]) -> torch.Tensor:
        tensors = [torch.from_numpy(array) for array in arrays]
        if self.device.type == "cpu":
            return torch.cat(tensors) if len(tensors) > 1 else tensors[0]
        shape = (sum(map(len, arrays)), *arrays[0].shape[1:])
        pinned = torch.empty(shape, dtype=torch.uint8, pin_memory=True)
        return torch.cat(tensors, out=pinned).to(self.device, non_blocking=True)
