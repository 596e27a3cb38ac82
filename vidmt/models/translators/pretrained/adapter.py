"""Adding video to a model that has never seen any, beginning with no change at all."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from vidmt.models.translators.attention import Attended
from vidmt.models.translators.configs import PretrainedConfig
from vidmt.models.translators.inputs import Video
from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.linear import Linear
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.spatial_han import SpatialAttention

# Before the encoder, a word can be read in the light of the video. After the decoder, the video
# has a direct say in the next word, which is the quickest to learn.
PLACES = ("embeddings", "encoder", "decoder")


class VideoAdapter(nn.Module):
    """For one stream: x + rms(x) * W (sigmoid(G x) * attention(x, video)), with W = 0 at first.

    A zero matrix learns from the first step. A zero gate would first have to open, and until then
    the layers behind it would get no gradient.
    """

    def __init__(self, stream: str, features: int, width: int, config: PretrainedConfig) -> None:
        super().__init__()
        inner = config.adapter_width
        self.attention = SpatialAttention(stream, features, inner)
        self.feature_dropout, self.dropout = (
            Dropout(config.feature_dropout),
            Dropout(config.dropout),
        )
        self.queries, self.gates = (
            nn.ModuleDict({place: Linear(width, inner) for place in PLACES}) for _ in range(2)
        )
        self.outputs: Any = nn.ModuleDict(
            {place: Linear(inner, width, bias=False) for place in PLACES}  # no clip, no change
        )
        for weight in self.outputs.parameters():
            nn.init.zeros_(weight)

    def encode(self, video: Video) -> Memory:
        # Without noise, the model tells clips apart by their features and memorizes their captions.
        return self.attention(replace(video, values=self.feature_dropout(video.values)))

    def forward(self, place: str, states: Tensor, memory: Memory) -> Attended:
        """What to add to `states` [B, Q, D], and the attention's weights, scaled by the gate."""
        normalized = nn.functional.layer_norm(states, states.shape[-1:])
        seen, weights = self.attention.reader(memory)(self.queries[place](normalized))
        gate = torch.sigmoid(self.gates[place](normalized))
        # Bases differ a hundredfold in the size of their states.
        size = states.detach().square().mean(dim=-1, keepdim=True).sqrt()
        change = size * self.outputs[place](self.dropout(gate * seen))
        return Attended(change, weights.flatten(2) * gate.detach().mean(dim=-1, keepdim=True))
