"""The keys and values that a decoder's self-attention keeps of the tokens it has read."""

import torch
from torch import Tensor, nn

GROWTH = 8  # slots that are added at a time


class KeyValueCache:
    """The beams of a sentence share one pool of slots, and a mask says which are whose.

    Beams mostly descend from the same few tokens, so each of those is stored once, and reordering
    the beams copies only the mask. A slot that no beam sees any more is used again. The order of
    slots does not matter, because a key already holds its position.

    It takes any number of tokens of one beam at first, and then one token of each beam at a time.
    """

    visible: Tensor  # bool [B, K, slots]
    newest: Tensor  # [B, K], the slot of each beam's last token

    def __init__(self) -> None:
        self.length = 0
        self.layers: dict[nn.Module, list[Tensor]] = {}  # each two of [B, heads, slots, D / heads]

    def allocate(self, tokens: Tensor) -> Tensor:
        """Finds slots for `tokens` [B, K, T], and gives their mask [B, 1, K * T, slots]."""
        first, (_, beams, length) = not self.length, tokens.shape
        self.length += length
        if first:
            self.visible = torch.ones_like(tokens, dtype=torch.bool)
            return self.visible.new_ones(1, 1, length, length).tril()
        lacking = beams - int((~self.visible.any(dim=1)).sum(dim=1).min())
        if lacking > 0:
            self._grow(lacking + -(self.visible.shape[-1] + lacking) % GROWTH)
        self.newest = self.visible.any(dim=1).argsort(stable=True)[:, :beams]
        return self.visible.scatter_(2, self.newest[..., None], True)[:, None]

    def store(self, layer: nn.Module, keys: Tensor, values: Tensor) -> list[Tensor]:
        """Puts a layer's keys and values in the allocated slots, and gives all that it has."""
        if layer in self.layers:
            sentences, heads, _, width = keys.shape
            pools = torch.arange(sentences * heads, device=keys.device).view(sentences, heads, 1)
            rows = (pools * self.visible.shape[-1] + self.newest[:, None]).flatten()
            for pool, new in zip(self.layers[layer], (keys, values), strict=True):
                pool.view(-1, width).index_copy_(0, rows, new.reshape(-1, width))
        return self.layers.setdefault(layer, [keys, values])

    def reorder(self, sentences: Tensor, beams: Tensor) -> None:
        """Goes on with these sentences [B'], which are in order, and these beams [B', K]."""
        if len(sentences) < len(self.visible):
            for pools in self.layers.values():
                pools[:] = [pool.index_select(0, sentences) for pool in pools]
        self.visible = self.visible[sentences[:, None], beams]

    def _grow(self, slots: int) -> None:
        self.visible = nn.functional.pad(self.visible, (0, slots))
        for pools in self.layers.values():
            free = pools[0].new_zeros(*pools[0].shape[:2], slots, pools[0].shape[-1])
            pools[:] = [torch.cat([pool, free], dim=2) for pool in pools]
