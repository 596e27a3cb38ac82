"""Running another library's model with vidmt's faster layers for a CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.linear import linear


def _dropout(inputs: Tensor, p: float, training: bool, inplace: bool = False) -> Tensor:
    return Dropout(p)(inputs) if training and p else inputs


REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    nn.functional.dropout: _dropout,
    nn.functional.linear: linear,
}


class _Replacing(TorchFunctionMode):
    """Most models of transformers call these as functions, so there is no module to swap."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return REPLACEMENTS.get(func, func)(*args, **kwargs or {})


def faster_kernels(inputs: Tensor) -> AbstractContextManager[Any]:
    return _Replacing() if inputs.is_cpu else nullcontext()
