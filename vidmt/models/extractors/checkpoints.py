"""Reading weights files without unpickling code, and without leaving a layer random."""

import pickle
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vidmt.errors import VidmtError, some

WRAPPERS = ("model_state", "state_dict", "model")
PLAIN_DATA = {
    *(("numpy", name) for name in ("ndarray", "dtype", "_reconstruct", "_frombuffer")),
    ("collections", "OrderedDict"),
    ("_codecs", "encode"),
}


def read_checkpoint(file: Path) -> dict[str, Tensor]:
    if file.suffix == ".safetensors":
        return load_file(file)
    try:
        saved = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise VidmtError(f"{file} is not a whole checkpoint of plain tensors") from error
    return next((saved[key] for key in WRAPPERS if key in saved), saved)


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if (module.partition(".")[0], name) not in PLAIN_DATA:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return super().find_class(module, name)


def require_plain_data(file: Path) -> None:
    """For a library that unpickles the file itself, and would run any code that it names."""
    if file.suffix != ".pkl":
        read_checkpoint(file)
        return
    try:
        with file.open("rb") as opened:
            _ArraysOnly(opened, encoding="latin1").load()
    except Exception as error:
        raise VidmtError(f"{file} is not a whole pickle of plain arrays: {error}") from None


def load_checkpoint(
    model: nn.Module, weights: dict[str, Tensor], file: Path, unused: tuple[str, ...] = ()
) -> None:
    """`unused` are the prefixes of layers, such as a classifier, that features do not pass."""
    needed = {name: tensor for name, tensor in weights.items() if not name.startswith(unused)}
    try:
        absent, extra = model.load_state_dict(needed, strict=False)
    except RuntimeError as error:
        raise VidmtError(
            f"{file} is for another model: {str(error).splitlines()[1].strip()}"
        ) from None
    absent = [name for name in absent if not name.startswith(unused)]
    if absent or extra:
        problem = f"it lacks {some(absent, 3)}" if absent else f"it also has {some(extra, 3)}"
        raise VidmtError(f"{file} is for another model: {problem}")


def load_every_layer(model: nn.Module, load: Callable[[], object], file: str) -> None:
    """For a library whose `load` only logs the layers that a checkpoint leaves random.

    The weights are first set to NaN, so the check depends on nothing inside that library.
    """
    weights = {
        name: tensor
        for name, tensor in model.state_dict().items()
        if name.rpartition(".")[2] in ("weight", "bias", "running_mean", "running_var")
    }
    for tensor in weights.values():
        tensor.fill_(torch.nan)
    load()
    loaded = model.state_dict()
    if absent := [name for name in weights if loaded[name].isnan().any()]:
        raise VidmtError(f"{file} is for another config: it lacks {some(absent, 3)}")
