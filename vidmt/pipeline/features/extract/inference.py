"""Running the extractors on decoded frames, in batches that span clips.

The frames that are gathered before the models run are called a wave. With a GPU, one thread queues
a wave's work while the caller's thread gathers the next wave and stores the last.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch

from vidmt.models.extractors.base import Setup
from vidmt.models.extractors.catalogue import build_extractor
from vidmt.models.extractors.runner import MAX_GPU_BATCH, Runner, number_format
from vidmt.models.hardware import choose_device, keep_freed_memory
from vidmt.pipeline.data.video.decode import Samples
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.features.extract.decoding import Decoders, Delivery
from vidmt.pipeline.features.extract.process_state import sleeping_threads, stdout_to_stderr
from vidmt.pipeline.features.extract.transfer import CudaTransfer, Transfer
from vidmt.pipeline.workspace import Workspace, local_model
from vidmt.progress import log
from vidmt.records import Features


class WaveLimits(NamedTuple):
    enough_samples: int
    max_samples: int
    max_bytes: int
    ahead: int  # waves that are queued while an earlier one is stored


LIMITS = {
    "cpu": WaveLimits(10, 21, 2**29, ahead=0),
    "cuda": WaveLimits(MAX_GPU_BATCH, MAX_GPU_BATCH, 2**30, ahead=2),
}

Wave = list[Delivery]
Group = dict[int, Samples]  # frames of one shape, by their delivery's place in the wave
Extracted = tuple[Delivery, dict[str, Features]]


class _Queued(NamedTuple):
    """One feature's work on frames that can share batches, so that none is padded for another."""

    feature: str
    groups: list[Group]
    dtype: torch.dtype
    wait: Callable[[], dict[str, np.ndarray]]


def load_extractor(workspace: Workspace, feature: str, device: torch.device) -> Runner:
    recipe, settings = workspace.recipe(feature), getattr(workspace.config.features, feature)
    weights, local = settings.weights, local_model(workspace.root, settings.model)
    file = None if weights in ("pretrained", "random") else workspace.path(weights)
    if weights == "random":
        log.warning(f"{feature} uses random weights, as asked; its features will mean little.")
    with stdout_to_stderr():
        extractor = build_extractor(Setup(recipe, file, local), device)
    dtype = number_format(device, recipe.precision or "fast")
    return Runner(extractor, device, dtype, workspace.config.extraction.batch_size)


class Inference:
    def __init__(self, workspace: Workspace, features: Iterable[str]) -> None:
        keep_freed_memory()
        device = choose_device(workspace.config.device)
        self.transfer = CudaTransfer(device) if device.type == "cuda" else Transfer()
        self.limits = LIMITS[device.type]
        self.runners = {name: load_extractor(workspace, name, device) for name in features}

    def label_names(self, feature: str) -> list[str] | None:
        names = self.runners[feature].extractor.label_names
        return None if names is None else [*map(str, names)]

    def run(self, decoders: Decoders) -> Generator[Extracted, None, None]:
        """Each delivery, in order, with the features of its piece."""
        decoders.gpu, decoders.allocate = self.transfer.gpu, self.transfer.allocate
        waves = _waves(decoders, self.limits)
        with stdout_to_stderr(), sleeping_threads():
            if self.limits.ahead:
                yield from self._run_overlapped(waves)
            else:
                for wave in waves:
                    yield from self._collect(wave, self._queue(wave), self._queue_in_float32)

    def _run_overlapped(self, waves: Iterator[Wave]) -> Iterator[Extracted]:
        models = ThreadPoolExecutor(1, "models")
        under_way: deque[tuple[Wave, Future[list[_Queued]]]] = deque()

        def again(work: _Queued) -> _Queued:
            return models.submit(self._queue_in_float32, work).result()

        def collect() -> Iterator[Extracted]:
            wave, queued = under_way.popleft()
            return self._collect(wave, queued.result(), again)

        try:
            for wave in waves:
                under_way.append((wave, models.submit(self._queue, wave)))
                if len(under_way) > self.limits.ahead:
                    yield from collect()
            while under_way:
                yield from collect()
        finally:
            models.shutdown(cancel_futures=True)

    def _queue(self, wave: Wave) -> list[_Queued]:
        groups: dict[tuple[str, Sampling, tuple[int, ...]], Group] = defaultdict(dict)
        for place, (job, piece, _) in enumerate(wave):
            for feature, sampling in job.features.items():
                if piece and sampling in piece:
                    samples = piece[sampling]
                    groups[feature, sampling, samples.pixels.shape[1:]][place] = samples
        together: dict[tuple, list[tuple[Sampling, Group]]] = defaultdict(list)
        for (feature, sampling, shape), group in groups.items():
            mixes = self.runners[feature].mixes_shapes
            together[feature, None if mixes else (sampling, shape)].append((sampling, group))
        queued, uploaded = [], {}
        for (feature, _), members in together.items():
            frames = []
            for sampling, group in members:
                key = (sampling, *group)  # appearance and objects usually share their frames
                if key not in uploaded:
                    uploaded[key] = self._upload(group)
                frames.append(uploaded[key])
            queued.append(self._start(feature, [group for _, group in members], frames))
        return queued

    def _upload(self, group: Group) -> torch.Tensor:
        return self.transfer.upload([each.pixels for each in group.values()])

    def _queue_in_float32(self, work: _Queued) -> _Queued:
        self.runners[work.feature].fall_back("overflows")
        return self._start(work.feature, work.groups, [*map(self._upload, work.groups)])

    def _start(self, feature: str, groups: list[Group], frames: list[torch.Tensor]) -> _Queued:
        runner = self.runners[feature]
        dtype = runner.dtype
        with torch.cuda.device(frames[0].device) if frames[0].is_cuda else nullcontext():
            return _Queued(feature, groups, dtype, self.transfer.download(runner(*frames)))

    def _collect(
        self, wave: Wave, queued: list[_Queued], again: Callable[[_Queued], _Queued]
    ) -> Iterator[Extracted]:
        results: list[dict[str, Features]] = [{} for _ in wave]
        for work in queued:
            arrays = work.wait()
            if work.dtype == torch.float16 and not all(
                np.isfinite(a).all() for a in arrays.values()
            ):
                arrays = again(work).wait()
            placed = [item for group in work.groups for item in group.items()]
            ends = accumulate(len(samples.times) for _, samples in placed)
            for (place, (times, _)), end in zip(placed, ends, strict=True):
                rows = {name: array[end - len(times) : end] for name, array in arrays.items()}
                results[place][work.feature] = Features(times=times, **rows)
        return zip(wave, results, strict=True)


def _waves(deliveries: Iterable[Delivery], limits: WaveLimits) -> Iterator[Wave]:
    wave: Wave = []
    counts: Counter[Sampling] = Counter()
    size = 0
    for delivery in deliveries:
        piece = delivery.piece or {}
        more = Counter({sampling: len(samples.times) for sampling, samples in piece.items()})
        too_many = max((counts + more).values(), default=0) > limits.max_samples
        if wave and piece and (too_many or size >= limits.max_bytes):
            yield wave
            wave, counts, size = [], Counter(), 0
        wave.append(delivery)
        counts += more
        size += sum(samples.pixels.nbytes for samples in piece.values())
        if not piece and not 0 < max(counts.values(), default=0) < limits.enough_samples:
            yield wave
            wave, counts, size = [], Counter(), 0
    if wave:
        yield wave
