"""`best`'s visual prior, over only the tokens of the training targets: a base has too many."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from vidmt.models.translators.inputs import PAD, Batch, Source
from vidmt.models.translators.visual_prior import VisualPrior, clip_statistics, learn_prior

TOKENS = "tokens"  # the name of their ids, beside each stream's table


def learn_priors(train: Iterable[Batch], targets: list[int]) -> dict[str, Tensor]:
    tokens, statistics = torch.tensor([PAD, *targets]), defaultdict(list)
    for source, target in train:
        places = torch.searchsorted(tokens, target)
        for name, video in source.videos.items():
            statistics[name].append(clip_statistics(video, places, len(tokens)))
    return {TOKENS: tokens} | {
        name: learn_prior(*map(torch.cat, zip(*batches, strict=True)))
        for name, batches in statistics.items()
    }


class PartialPrior(VisualPrior):
    """The other tokens are neither favoured nor held back."""

    def __init__(self, tensors: Mapping[str, Tensor], source: Source, vocabulary: int) -> None:
        super().__init__({name: each for name, each in tensors.items() if name != TOKENS}, source)
        everything = self.bias.new_zeros(len(self.bias), vocabulary)
        self.bias = everything.index_copy_(1, tensors[TOKENS], self.bias)
