"""Cheap gradients for matrices that every step of a loop multiplies by.

Autograd would form and add up a whole matrix of gradient at each step. Here the steps only note
their inputs, and one large product at the end gives the same sum.
"""

from typing import Any

import torch
from torch import Tensor, nn

from vidmt.models.translators.layers import compute_dtype

Tape = list[tuple[Tensor, Tensor]]


class SharedWeight:
    """The right-hand side of `inputs @ SharedWeight(matrix)`; both may have leading batch axes."""

    def __init__(self, matrix: Tensor) -> None:
        matrix = matrix.to(compute_dtype(matrix))
        self._tape: Tape = []
        self._taped = matrix.requires_grad and torch.is_grad_enabled()
        self._matrix = _SumSteps.apply(matrix, self._tape) if self._taped else matrix

    def __rmatmul__(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self._matrix.dtype)
        if self._taped:
            return _Step.apply(inputs, self._matrix, self._tape)
        return inputs @ self._matrix


def shared_weight(layer: nn.Linear) -> SharedWeight:
    """The weights of a layer that has no bias."""
    assert layer.bias is None
    return SharedWeight(layer.weight.T)


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, matrix: Tensor, tape: Tape) -> Tensor:
        context.save_for_backward(inputs, matrix)
        context.tape = tape
        return inputs @ matrix

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        inputs, matrix = context.saved_tensors
        context.tape.append((inputs, gradient))
        return gradient @ matrix.mT, None, None


class _SumSteps(torch.autograd.Function):
    """Autograd reaches this only after every step that used the matrix."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, tape: Tape) -> Tensor:
        context.tape, context.shape = tape, matrix.shape
        context.set_materialize_grads(False)
        return matrix.view_as(matrix)

    @staticmethod
    def backward(context: Any, _: None) -> tuple[Tensor | None, None]:
        if not context.tape:
            return None, None
        inputs, gradients = (torch.cat(steps, dim=-2) for steps in zip(*context.tape, strict=True))
        context.tape.clear()
        if len(context.shape) == 2:
            inputs, gradients = inputs.flatten(0, -2), gradients.flatten(0, -2)
        return (gradients.mT @ inputs).mT, None
