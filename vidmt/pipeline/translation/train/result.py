"""What `train` reports."""

from typing import Self

from pydantic import computed_field

from vidmt.storage.run import Run
from vidmt.storage.run_records import TrainingOutcome


class TrainResult(TrainingOutcome):
    """A finished training.

    Attributes:
        run: The run's name.
        step: The steps that it took.
        best_bleu: The greedy BLEU on dev of the weights that were kept.
        history: The loss and that BLEU at each evaluation.
        sentences: How many pairs were trained on, and how many were left out.
    """

    run: str

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run=run.name, **dict(run.outcome))

    @computed_field
    def coverage(self) -> bool:
        return bool(self.tuning.get("coverage"))

    @computed_field
    def visual_prior(self) -> bool:
        return bool(self.tuning.get("visual_prior"))

    @computed_field
    def emphasis(self) -> float:
        return self.tuning.get("video_scale", 1.0)
