"""How far training has come, and what follows from that: the learning rate, and when to stop."""

from dataclasses import dataclass, field
from typing import Any

from vidmt.models.translators.base import Regimen

HOLD_SHARE = 0.3  # of a linear schedule; it covers the steps that measure a time budget
PLATEAU_EVALUATIONS = 2


@dataclass
class Course:
    steps: int | None  # unknown until a time budget has been measured
    step: int = 0
    seconds: float = 0.0
    best_bleu: float = -1.0
    best_step: int = 0
    flat_evaluations: int = 0
    plateau_factor: float = 1.0
    history: list[dict[str, Any]] = field(default_factory=list)

    def learning_rate(self, regimen: Regimen) -> float:
        step = self.step + 1
        factor = min(1.0, step / regimen.warmup)
        if regimen.schedule == "inverse_sqrt":
            factor = min(factor, (regimen.warmup / step) ** 0.5)
        elif regimen.schedule == "plateau":
            factor *= self.plateau_factor
        elif regimen.schedule == "linear" and self.steps:
            factor *= min(1.0, (1 - self.step / self.steps) / (1 - HOLD_SHARE))
        return regimen.learning_rate * factor

    def averaging_rate(self, regimen: Regimen) -> float:
        return 1 / (1 + regimen.averaging * self.step)

    def evaluated(self, loss: float, bleu: float) -> bool:
        """Note a score on dev; say whether these weights are the ones to keep."""
        self.history.append({"step": self.step, "loss": round(loss, 4), "bleu": round(bleu, 2)})
        self.flat_evaluations = 0 if bleu > self.best_bleu else self.flat_evaluations + 1
        if self.flat_evaluations and self.flat_evaluations % PLATEAU_EVALUATIONS == 0:
            self.plateau_factor /= 2
        if bleu < self.best_bleu:
            return False
        self.best_bleu, self.best_step = bleu, self.step
        return True

    def over(self, regimen: Regimen, patience: int) -> bool:
        """A linear schedule gains most at its end, so it is always run out."""
        stalled = regimen.schedule != "linear" and self.flat_evaluations >= patience
        return stalled or (self.steps is not None and self.step >= self.steps)
