"""Steering search towards the words that are used of clips like this one.

A linear map from a clip's mean features to how often its captions hold each token. Solved in
closed form, it learns a rare object from fewer clips than a network does.
"""

from collections import defaultdict

import torch
from torch import Tensor

from vidmt.models.translators.inputs import PAD, Source, Video

RIDGE = 0.3  # as a share of the features' mean variance
WEIGHT = 0.6
SMOOTHING = 0.03  # keeps the rarest tokens from getting the largest bias


def clip_statistics(video: Video, target: Tensor, vocabulary: int) -> tuple[Tensor, Tensor]:
    """Each clip's mean features, and the share of its captions that hold each token."""
    holds = torch.zeros(len(target), vocabulary).scatter_(1, target, 1)
    holds[:, PAD] = 0
    is_caption = (video.clip_index == torch.arange(len(video.mask))[:, None]).float()  # [C, B]
    return video.mean(), is_caption @ holds / is_caption.sum(dim=1, keepdim=True)


def learn_prior(features: Tensor, shares: Tensor) -> Tensor:
    """From [clips, width] and [clips, vocabulary]: the map's rows, its offset, the usual shares."""
    centre, usual = features.mean(dim=0), shares.mean(dim=0)
    centred = features - centre
    gram = centred.T @ centred
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(gram, centred.T @ (shares - usual))
    return torch.vstack([weights, usual - centre @ weights, usual])


class PriorLearner:
    """Takes the training batches one at a time, since their features would not fit in memory."""

    def __init__(self, vocabulary: int) -> None:
        self._vocabulary = vocabulary
        self._statistics: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def add(self, source: Source, target: Tensor) -> None:
        for name, video in source.videos.items():
            self._statistics[name].append(clip_statistics(video, target, self._vocabulary))

    def priors(self) -> dict[str, Tensor]:
        """For each stream that some clip had."""
        return {
            name: learn_prior(*map(torch.cat, zip(*batches, strict=True)))
            for name, batches in self._statistics.items()
        }


class VisualPrior:
    """For a batch that has at least one of the streams."""

    def __init__(self, priors: dict[str, Tensor], source: Source) -> None:
        biases = []
        for name, video in source.videos.items():
            weights, (offset, usual) = priors[name][:-2], priors[name][-2:]
            expected = (video.mean() @ weights + offset).clamp(0, 1)
            biases.append(video.per_sentence(((expected + SMOOTHING) / (usual + SMOOTHING)).log()))
        self.bias = WEIGHT * torch.stack(biases).sum(dim=0) / len(priors)  # [B, vocabulary]

    def __call__(self, scores: Tensor, prefixes: Tensor, sentences: Tensor) -> Tensor:
        """A token is favoured only until it has been written."""
        biased = scores + self.bias[sentences][:, None].expand_as(scores).scatter(-1, prefixes, 0)
        return biased - biased.logsumexp(-1, keepdim=True) + scores.logsumexp(-1, keepdim=True)
