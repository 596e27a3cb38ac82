"""Replaying the forward and backward pass, since launching its kernels from Python takes longer
than running them. A model for which that goes wrong is trained in the plain way."""

import random
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from vidmt.models.translators.base import TranslationModel
from vidmt.models.translators.inputs import Batch
from vidmt.models.translators.loss import summed_loss
from vidmt.pipeline.translation.train.buckets import pad_to_bucket
from vidmt.pipeline.translation.train.cuda_graphs import CudaRecorder, Step
from vidmt.progress import log

MAX_GRAPHS = 200  # rarer shapes run without one
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 1e-3, 2e-2  # relative; atomic sums come in any order


class NotReplayable(RuntimeError):
    pass


class ReplayedBackward:
    """Stands in for `backward`, which fills `gradients` from a batch and returns its loss."""

    def __init__(
        self,
        backward: Callable[[Batch], Tensor],
        model: TranslationModel,
        gradients: Tensor,
        sentences: int,
        recorder: CudaRecorder,
    ) -> None:
        self._backward, self._model, self._gradients = backward, model, gradients
        self._sentences, self._recorder = sentences, recorder
        self._buffers: dict[tuple[int, torch.Size, torch.dtype], Tensor] = {}
        self._checked: set[tuple[str, ...]] = set()
        self.graphs: dict[object, Step] = {}
        self.enabled = True
        self.recording_seconds = 0.0

    def __call__(self, batch: Batch) -> Tensor:
        if not self.enabled:
            return self._backward(batch)
        static = self._fill_buffers(pad_to_bucket(batch, self._sentences))
        videos = [(name, v.mask.shape, v.max_sentences) for name, v in static.source.videos.items()]
        shapes = (static.source.tokens.shape, static.target.shape, *videos)
        if shapes not in self.graphs and len(self.graphs) < MAX_GRAPHS:
            began = time.monotonic()
            try:
                self.graphs[shapes] = self._record(batch, static)
            except RuntimeError as error:
                cause = str(error).strip().partition("\n")[0]
                log.warning(f"Training without CUDA graphs, which is slower: {cause}")
                self.enabled, self.graphs, self._buffers = False, {}, {}
            self.recording_seconds += time.monotonic() - began
        return self.graphs.get(shapes, partial(self._backward, batch))()

    def _fill_buffers(self, batch: Batch) -> Batch:
        """A graph reads fixed addresses. Graphs share the buffers that have the same shape."""
        position = 0

        def fill(tensor: Tensor) -> Tensor:
            nonlocal position
            position += 1
            buffer = self._buffers.setdefault((position, tensor.shape, tensor.dtype), tensor)
            return buffer.copy_(tensor)

        return batch.map(fill)

    def _record(self, batch: Batch, static: Batch) -> Step:
        """The first batch with each set of streams is checked against the plain pass."""
        step, streams = partial(self._backward, static), tuple(batch.source.videos)
        if streams in self._checked:
            return self._recorder.record(step)
        self._check_padding(batch, static)
        gpus = [self._gradients.device] if self._gradients.is_cuda else []
        host_state = self._host_state()
        with torch.random.fork_rng(gpus):
            loss, gradients = self._recorder.warm_up(step), self._gradients.clone()
            if self._host_state() != host_state:
                raise NotReplayable("the model counts or draws random numbers outside the GPU")
        replay = self._recorder.record(step)
        with torch.random.fork_rng(gpus):
            same = _close(replay(), loss, LOSS_TOLERANCE)
        if not (same and _close(self._gradients, gradients, GRADIENT_TOLERANCE)):
            raise NotReplayable("a replayed step disagrees with the plain one")
        self._checked.add(streams)
        return replay

    @torch.no_grad()
    def _check_padding(self, batch: Batch, padded: Batch) -> None:
        self._model.eval()
        try:
            losses = [summed_loss(self._model, *each) for each in (padded, batch)]
        finally:
            self._model.train()
        if not _close(losses[0], losses[1], LOSS_TOLERANCE):
            raise NotReplayable("the model's loss changes with padding; check its masks")

    def _host_state(self) -> object:
        """What a step can change in Python, and a replay would not."""
        numbers = [
            value
            for module in self._model.modules()
            for value in vars(module).values()
            if isinstance(value, int | float)
        ]
        cpu_generator = torch.get_rng_state().tolist() if self._gradients.is_cuda else None
        return numbers, random.getstate(), repr(np.random.get_state()), cpu_generator


def _close(found: Tensor, wanted: Tensor, tolerance: float) -> bool:
    return bool((found - wanted).norm() <= tolerance * wanted.norm())
