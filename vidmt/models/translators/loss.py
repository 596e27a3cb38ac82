"""The training objective."""

from torch import Tensor

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.base import TranslationModel
from vidmt.models.translators.cross_entropy import cross_entropy, without_padding
from vidmt.models.translators.inputs import Source

PLAIN = TrainingConfig()


def summed_loss(
    model: TranslationModel, source: Source, target: Tensor, config: TrainingConfig = PLAIN
) -> Tensor:
    """Cross-entropy, summed over the target's tokens, and any auxiliary loss of the model's."""
    outputs, auxiliary = model.training_outputs(source, target, config)
    logits, labels = model.training_logits(*without_padding(outputs, target))
    return cross_entropy(logits, labels, config.label_smoothing, config.tailr_gamma) + auxiliary
