"""Reading and writing a run's tensors. Nothing is unpickled."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from vidmt.errors import DamagedData
from vidmt.storage.run import Run


def serialize(tensors: Mapping[str, Tensor], notes: dict[str, str] | None = None) -> bytes:
    """They are copied first, since safetensors refuses tied weights and views."""
    copies = {name: each.detach().to("cpu", copy=True) for name, each in tensors.items()}
    return save({name: each.contiguous() for name, each in copies.items()}, notes)


def read_weights(run: Run) -> dict[str, Tensor]:
    return _read(run, [run.weights])


def read_tuning(run: Run) -> dict[str, Tensor]:
    return _read(run, run.tuning_files)


def _read(run: Run, files: Iterable[Path]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for file in files:
        try:
            tensors |= load_file(file)
        except (SafetensorError, OSError) as error:
            raise DamagedData(f"{file} is lost or damaged: {error}") from None
    return {run.tensor_name(name): tensor for name, tensor in tensors.items()}
