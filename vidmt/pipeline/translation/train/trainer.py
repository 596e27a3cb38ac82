"""A model with its optimizers: one update, and the tensors that a checkpoint holds."""

from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy

import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.hardware import autocast, working_dtype
from vidmt.models.translators.base import TranslationModel
from vidmt.models.translators.inputs import PAD, Batch
from vidmt.models.translators.loss import summed_loss
from vidmt.models.translators.muon import Muon
from vidmt.pipeline.translation.train.cuda_graphs import CudaRecorder
from vidmt.pipeline.translation.train.replay import ReplayedBackward


class Trainer:
    def __init__(
        self, model: TranslationModel, config: TrainingConfig, tokens_per_step: float
    ) -> None:
        self.model, self.config, self._tokens = model, config, tokens_per_step
        self.device = next(model.parameters()).device
        self._dtype = working_dtype(self.device, config.precision)
        frozen = {id(weight): weight for weight in model.parameters() if not weight.requires_grad}
        # The copy shares the frozen weights, which may be nearly all of them.
        self.averaged = deepcopy(model, frozen).requires_grad_(False) if config.averaging else model
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._averages = [
            average
            for average, weight in zip(self.averaged.parameters(), model.parameters(), strict=True)
            if weight.requires_grad
        ]
        self.optimizers = [
            (optimizer, scale)
            for scale, weights in _by_learning_rate(model).items()
            for optimizer in _optimizers(model, weights, config, self._dtype)
        ]
        on_gpu = self.device.type == "cuda"
        # Graphs need gradients at fixed addresses, and processes can add them up in one call.
        self.gradients = flat_gradients(self._weights) if on_gpu or config.processes > 1 else None
        self.replayed: ReplayedBackward | None = None
        self._previous_step: torch.cuda.Event | None = None
        if on_gpu:
            self.replay_with(CudaRecorder(self.device))

    def replay_with(self, recorder: CudaRecorder) -> None:
        if self.gradients is None:
            self.gradients = flat_gradients(self._weights)
        sentences = -(-self.config.batch_size // self.config.processes)
        self.replayed = ReplayedBackward(
            self.backward, self.model, self.gradients, sentences, recorder
        )

    def backward(self, batch: Batch) -> Tensor:
        """Replaces the gradients with those of a batch, and gives its loss per token."""
        if self.gradients is None:
            self.model.zero_grad()
        else:
            self.gradients.zero_()
        with autocast(self.device, self._dtype):
            loss = summed_loss(self.model, *batch, self.config) / self._tokens
        loss.backward()
        return loss.detach()

    @torch.no_grad()
    def loss(self, batch: Batch) -> Tensor:
        """Per token, with no dropout and no update."""
        return summed_loss(self.model.eval(), *batch) / (batch.target != PAD).sum()

    def step(self, batch: Batch, learning_rate: float, averaging_rate: float = 1.0) -> Tensor:
        """One update. Gives the loss per token, without waiting for the GPU to compute it."""
        if not self.model.training:
            self.model.train()
        backward: Callable[[Batch], Tensor] = self.replayed or self.backward
        loss = backward(batch)
        if self.config.processes > 1:
            assert self.gradients is not None
            distributed.all_reduce(self.gradients)
            distributed.all_reduce(loss)
        nn.utils.clip_grad_norm_(self._weights, self.config.gradient_clip, foreach=True)
        for optimizer, scale in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate * scale
            optimizer.step()
        if self.averaged is not self.model:
            # The function behind `AveragedModel`, which itself waits for the GPU at every update.
            get_ema_multi_avg_fn(1 - averaging_rate)(self._averages, self._weights, None)
        if self.device.type == "cuda":
            self._stay_one_step_ahead()
        return loss

    def _stay_one_step_ahead(self) -> None:
        """Any further, and batches would pile up on the GPU and the clock would mislead."""
        if self._previous_step:
            self._previous_step.synchronize()
        self._previous_step = torch.cuda.current_stream(self.device).record_event()

    def state_dict(self) -> dict[str, Tensor]:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        if self.averaged is not self.model:
            tensors |= {f"averaged/{n}": value for n, value in self.averaged.state_dict().items()}
        for number, (optimizer, _) in enumerate(self.optimizers):
            for weight, moments in optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{weight}/{name}": value for name, value in moments.items()}
        return tensors

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        self.model.load_state_dict(under("model/"))
        if self.averaged is not self.model:
            self.averaged.load_state_dict(under("averaged/"))
        for number, (optimizer, _) in enumerate(self.optimizers):
            weights = range(len(optimizer.param_groups[0]["params"]))
            state = {weight: saved for weight in weights if (saved := under(f"{number}/{weight}/"))}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})

    def averaged_model(self) -> TranslationModel:
        """For evaluation. Buffers, such as a batch norm's statistics, are the latest ones."""
        for average, buffer in zip(self.averaged.buffers(), self.model.buffers(), strict=True):
            average.copy_(buffer)
        return self.averaged.eval()


def flat_gradients(weights: list[nn.Parameter]) -> Tensor:
    """One tensor, of which each weight's gradient becomes a view."""
    sizes = [-(-weight.numel() // 4) * 4 for weight in weights]  # aligned for vector loads
    flat = weights[0].new_zeros(sum(sizes))
    for weight, part in zip(weights, flat.split(sizes), strict=True):
        weight.grad = part[: weight.numel()].view_as(weight)
    return flat


def _by_learning_rate(model: TranslationModel) -> dict[float, list[nn.Parameter]]:
    scales, groups = model.learning_rate_scales(), defaultdict(list)
    for weight in model.parameters():
        groups[scales.get(weight, 1.0)].append(weight)
    return groups


def _optimizers(
    model: nn.Module, weights: list[nn.Parameter], config: TrainingConfig, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    rate, decay, betas = config.learning_rate, config.weight_decay, (0.9, config.beta2)
    if config.optimizer == "adam":
        return [torch.optim.Adam(weights, rate, betas, weight_decay=decay, fused=True)]
    tables = {layer.weight for layer in model.modules() if isinstance(layer, nn.Embedding)}
    hidden = [w for w in weights if w.dim() == 2 and len(w) > 1 and w not in tables]
    is_hidden = set(hidden)
    rest = [weight for weight in weights if weight not in is_hidden]
    optimizers: list[torch.optim.Optimizer] = [Muon(hidden, rate, decay, dtype)] if hidden else []
    if rest:
        optimizers.append(torch.optim.AdamW(rest, rate, betas, weight_decay=decay, fused=True))
    return optimizers
