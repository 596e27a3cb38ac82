"""`best`'s visual prior, over only the tokens of the training targets: a base has too many."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from vidmt.models.translators.inputs import PAD, Batch, Source
from vidmt.models.translators.visual_prior import PriorLearner, VisualPrior

TOKENS = "tokens"  # the name of their ids, beside each stream's table


def learn_priors(train: Iterable[Batch], targets: list[int]) -> dict[str, Tensor]:
    tokens = torch.tensor([PAD, *targets])
    learner = PriorLearner(len(tokens))
    for source, target in train:
        learner.add(source, torch.searchsorted(tokens, target))
    return {TOKENS: tokens} | learner.priors()


class PartialPrior(VisualPrior):
    """The other tokens are neither favoured nor held back."""

    def __init__(self, tensors: Mapping[str, Tensor], source: Source, vocabulary: int) -> None:
        super().__init__({name: each for name, each in tensors.items() if name != TOKENS}, source)
        everything = self.bias.new_zeros(len(self.bias), vocabulary)
        self.bias = everything.index_copy_(1, tensors[TOKENS], self.bias)
