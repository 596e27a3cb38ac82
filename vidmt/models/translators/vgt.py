"""The video-guided Transformers that Yang et al. (2021) describe in their appendix D."""

from typing import Any

import torch
from torch import Tensor, nn

from vidmt.errors import VidmtError
from vidmt.models.translators.configs import VgtConfig, VgtShallowConfig
from vidmt.models.translators.incremental import Memories
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.layers import FeatureInput, Standardize, positional_encoding
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.multi_head import CrossBlock
from vidmt.models.translators.presets import VGT_DEEP, VGT_SHALLOW
from vidmt.models.translators.transformer import Transformer
from vidmt.records import InputSizes


class VideoGuided(Transformer):
    readable = ("motion", "appearance")
    max_streams = 1

    def __init__(self, config: VgtConfig, sizes: InputSizes, project: bool = True) -> None:
        super().__init__(config, sizes)
        self.frame_positions, self.frame_dropout = config.frame_positions, config.frame_dropout
        self.features = nn.ModuleDict()
        for name, width in sizes.streams.items():
            self.features[name] = (
                FeatureInput(name, width, config.width) if project else Standardize(name, width)
            )

    def encode_video(self, source: Source) -> Memories:
        videos = {}
        for name, video in source.videos.items():
            frames = self.features[name](video.frames())
            frames = frames + positional_encoding(frames) if self.frame_positions else frames
            frames = self.dropout(frames) if self.frame_dropout else frames
            videos[name] = Memory(frames, frames, video.mask[..., 0], video)
        return videos


def _where_present(video: Memory, guided: Tensor, text: Tensor) -> Tensor:
    return torch.where(video.present[:, None, None], guided, text)


class VgtShallow(VideoGuided):
    """One fusion layer on top of the text encoder. Comments give the paper's equation numbers."""

    presets = VGT_SHALLOW

    def __init__(self, config: VgtShallowConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes, config.project_frames)
        frame_width = 0 if config.project_frames else sum(sizes.streams.values())
        if frame_width % config.heads:
            raise VidmtError(
                f"the features are {frame_width} wide, which {config.heads} heads cannot share; "
                "set translator.project_frames = true"
            )
        self.residual = config.fusion_residual
        self.reconstruct = CrossBlock(config, self.norm_first, width=frame_width)
        self.cross_modal = CrossBlock(config, self.norm_first, memory_width=frame_width)
        self.norm = nn.LayerNorm(config.width) if self.residual else None

    def after_encoder(self, text: Tensor, mask: Tensor, videos: Memories) -> Tensor:
        for memory in videos.values():
            assert memory.video is not None
            frames, frame_mask = map(memory.video.per_sentence, (memory.values, memory.mask))
            frames = self._attend(self.reconstruct, frames, text, mask)  # (1)
            guided = self._attend(self.cross_modal, text, frames, frame_mask) * text  # (2, 3)
            text = _where_present(memory, self.norm(text + guided) if self.norm else guided, text)
        return text

    def _attend(self, block: CrossBlock, queries: Tensor, items: Tensor, mask: Tensor) -> Tensor:
        memory = block.attention.project_kv(items, mask)
        if self.residual:
            return block(queries, memory).context
        return block.norm(block.attention(queries, memory).context)


class VgtDeep(VideoGuided):
    """Attention from the text to the video in every encoder layer."""

    presets = VGT_DEEP

    def __init__(self, config: VgtConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes)
        self.to_video: Any = nn.ModuleList(
            CrossBlock(config, self.norm_first) for _ in range(config.layers)
        )

    def in_encoder(self, depth: int, text: Tensor, videos: Memories) -> Tensor:
        block = self.to_video[depth]
        for memory in videos.values():
            frames = block.attention.project_kv(memory.values, memory.mask, memory.video)
            text = _where_present(memory, block(text, frames).context, text)
        return text
