"""A model with its optimisers: one step of learning, and the state that a checkpoint holds."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from vidmt.models.hardware import autocast
from vidmt.models.translators.base import Regimen, TranslationModel
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.loss import summed_loss
from vidmt.models.translators.muon import Muon
from vidmt.pipeline.train.feed import Batch

GRADIENT_CLIP = 1.0


class _Objective(nn.Module):
    """DistributedDataParallel must see every use of a weight inside one `forward`."""

    def __init__(self, model: TranslationModel, regimen: Regimen) -> None:
        super().__init__()
        self.model, self.regimen = model, regimen

    def forward(self, source: Source, target: Tensor) -> Tensor:
        return summed_loss(self.model, source, target, self.regimen)


class Learner:
    def __init__(
        self, model: TranslationModel, regimen: Regimen, dtype: torch.dtype, processes: int = 1
    ) -> None:
        self.model, self.dtype, self.processes = model, dtype, processes
        self.device = model.output_bias.device
        self.averaged = deepcopy(model).requires_grad_(False) if regimen.averaging else model
        self.optimisers = _optimisers(model, regimen, dtype)
        self._objective: nn.Module = _Objective(model, regimen)
        if processes > 1:
            # A batch may lack a stream, whose weights then go unused.
            self._objective = DistributedDataParallel(self._objective, find_unused_parameters=True)

    def learn(self, batch: Batch, learning_rate: float, averaging_rate: float = 1.0) -> Tensor:
        """One update; gives the loss per token."""
        self.model.train()
        with autocast(self.device, self.dtype):
            loss = self._objective(batch.source.to(self.device), batch.target.to(self.device))
        loss = loss * self.processes / batch.tokens
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), GRADIENT_CLIP, foreach=True)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()
            optimiser.zero_grad()
        if self.averaged is not self.model:
            with torch.no_grad():
                averaged, current = (
                    tuple(self.averaged.parameters()),
                    tuple(self.model.parameters()),
                )
                torch._foreach_lerp_(averaged, current, averaging_rate)
        return loss.detach()

    def state(self) -> dict[str, Tensor]:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        if self.averaged is not self.model:
            tensors |= {f"averaged/{n}": value for n, value in self.averaged.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for weight, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{weight}/{name}": value for name, value in moments.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        self.model.load_state_dict(under("model/"))
        if self.averaged is not self.model:
            self.averaged.load_state_dict(under("averaged/"))
        for number, optimiser in enumerate(self.optimisers):
            weights = range(len(optimiser.param_groups[0]["params"]))
            state = {weight: saved for weight in weights if (saved := under(f"{number}/{weight}/"))}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def _optimisers(
    model: nn.Module, regimen: Regimen, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    rate, decay, betas = regimen.learning_rate, regimen.weight_decay, (0.9, regimen.beta2)
    if regimen.optimiser == "adam":
        return [torch.optim.Adam(model.parameters(), rate, betas, weight_decay=decay, fused=True)]
    hidden = {
        name: weight
        for name, weight in model.named_parameters()
        if weight.dim() == 2 and len(weight) > 1 and "embedding" not in name
    }
    rest = [weight for name, weight in model.named_parameters() if name not in hidden]
    return [
        Muon(hidden.values(), rate, decay, dtype),
        torch.optim.AdamW(rest, rate, betas, weight_decay=decay, fused=True),
    ]
