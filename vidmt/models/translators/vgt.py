"""The video-guided Transformers that Yang et al. (2021) describe in their appendix D."""

from typing import Any

import torch
from torch import Tensor, nn

from vidmt.models.translators.base import Context, Interface, Shape
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.layers import FeatureInput, positional_encoding
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.multi_head import CrossBlock
from vidmt.models.translators.transformer import Transformer


class VideoGuided(Transformer):
    readable = ("appearance", "motion")
    most_streams = 1

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        self.features = nn.ModuleDict(
            {name: FeatureInput(stored, shape.width) for name, stored in interface.streams.items()}
        )

    def encode_video(self, source: Source) -> Context:
        videos = {}
        for name, video in source.videos.items():
            frames = self.features[name](video.values[:, :, 0])
            frames = self.dropout(frames + positional_encoding(frames))
            videos[name] = Memory(frames, frames, video.real[..., 0], video.clip_of)
        return videos


def _where_present(video: Memory, guided: Tensor, text: Tensor) -> Tensor:
    return torch.where(video.present[:, None, None], guided, text)


class VgtShallow(VideoGuided):
    """One fusion layer on top of the text encoder."""

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        self.reconstruct = CrossBlock(shape, self.norm_first)
        self.cross_modal = CrossBlock(shape, self.norm_first)
        self.norm = nn.LayerNorm(shape.width)

    def after_encoder(self, text: Tensor, real: Tensor, videos: Context) -> Tensor:
        for video in videos.values():
            frames, real_frames = video.values[video.clip_of], video.real[video.clip_of]
            words = self.reconstruct.attention.remember(text, real)
            frames = self.reconstruct(frames, words).context  # (1)
            reconstructed = self.cross_modal.attention.remember(frames, real_frames)
            weights = self.cross_modal(text, reconstructed).context  # (2)
            text = _where_present(video, self.norm(text + weights * text), text)  # (3)
        return text


class VgtDeep(VideoGuided):
    """Attention from the text to the video in every encoder layer."""

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        self.to_video: Any = nn.ModuleList(
            CrossBlock(shape, self.norm_first) for _ in range(shape.layers)
        )

    def in_encoder(self, depth: int, text: Tensor, videos: Context) -> Tensor:
        block = self.to_video[depth]
        for video in videos.values():
            frames = block.attention.remember(video.values, video.real, video.clip_of)
            text = _where_present(video, block(text, frames).context, text)
        return text
