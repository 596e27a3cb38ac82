"""Steering search towards the words that are used of clips like this one.

A linear map from a clip's mean features to how often its captions hold each token. Solved in
closed form, it learns a rare object from fewer clips than a network does.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from vidmt.models.translators.inputs import NO_CLIP, Source, Video

RIDGE = 0.3  # as a share of the features' mean variance
WEIGHT = 0.6
SMOOTHING = 0.03  # keeps the rarest tokens from getting the largest lift


def mean_features(video: Video) -> Tensor:
    """[C, width]."""
    real = video.real[..., None]
    total = video.values.masked_fill(~real, 0).sum(dim=(1, 2), dtype=torch.float32)
    return total / real.sum(dim=(1, 2)).clamp(min=1)


def learn_prior(features: Tensor, shares: Tensor) -> Tensor:
    """From [clips, width] and [clips, vocabulary]: the map's rows, its offset, the usual shares."""
    centre, usual = features.mean(dim=0), shares.mean(dim=0)
    centred = features - centre
    gram = centred.T @ centred
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(gram, centred.T @ (shares - usual))
    return torch.vstack([weights, usual - centre @ weights, usual])


@dataclass
class VisualPrior:
    lifts: Tensor  # [B, vocabulary], zero without a video

    @classmethod
    def of(cls, priors: dict[str, Tensor], source: Source) -> "VisualPrior":
        """Of a batch that has at least one of the streams."""
        lifts = []
        for name, video in source.videos.items():
            weights, (offset, usual) = priors[name][:-2], priors[name][-2:]
            expected = (mean_features(video) @ weights + offset).clamp(0, 1)
            lift = ((expected + SMOOTHING) / (usual + SMOOTHING)).log()
            lifts.append(lift[video.clip_of] * (video.clip_of != NO_CLIP)[:, None])
        return cls(WEIGHT * torch.stack(lifts).sum(dim=0) / len(priors))

    def reward(self, step: Tensor, prefixes: Tensor, sentences: list[int]) -> Tensor:
        """A token is lifted only until it has been written."""
        lifts = self.lifts[sentences][:, None].expand_as(step).scatter(-1, prefixes, 0)
        weighed = step + lifts
        return weighed - weighed.logsumexp(-1, keepdim=True) + step.logsumexp(-1, keepdim=True)
