"""Recording a function's kernels as a CUDA graph."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

Step = Callable[[], Tensor]


class CudaRecorder:
    """Its graphs share their memory, so each one's result must be used before another runs."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def warm_up(self, step: Step) -> Tensor:
        """Runs the step, and raises if it waits for the GPU, which no graph can do."""
        with self._own_stream(), warnings.catch_warnings(action="ignore"):
            torch.cuda.set_sync_debug_mode("error")
            try:
                return step()
            finally:
                torch.cuda.set_sync_debug_mode("default")

    def record(self, step: Step) -> Step:
        """Gives a function that runs the same kernels on the same memory."""
        graph, generator = torch.cuda.CUDAGraph(), torch.cuda.default_generators[self._index]
        unrecorded = generator.clone_state()
        try:
            # `torch.cuda.graph` would also empty every cache, for each of dozens of graphs.
            with self._own_stream():
                # Other threads go on copying batches meanwhile.
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    result = step()
                finally:
                    graph.capture_end()
        except RuntimeError:
            # A failed capture leaves the generator believing that it is still under way.
            generator.graphsafe_set_state(unrecorded)
            raise

        def replay() -> Tensor:
            graph.replay()
            return result.clone()

        return replay

    @property
    def _index(self) -> int:
        return self._stream.device.index

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        usual = torch.cuda.current_stream(self.device)
        self._stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            usual.wait_stream(self._stream)
