"""The keys and values that a decoder's self-attention keeps of the tokens it has read."""

import torch
from torch import Tensor, nn

GROWTH = 8  # slots that come into use at a time
MIN_CAPACITY = 48  # slots that are reserved at once, since a larger pool means a copy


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
        self.layers: dict[nn.Module, list[Tensor]] = {}  # each two of [B, heads, room, D / heads]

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
        if layer not in self.layers:
            return self.layers.setdefault(layer, [keys, values])
        sentences, heads, capacity, width = self.layers[layer][0].shape
        pools = torch.arange(sentences * heads, device=keys.device).view(sentences, heads, 1)
        rows = (pools * capacity + self.newest[:, None]).flatten()
        for pool, new in zip(self.layers[layer], (keys, values), strict=True):
            pool.view(-1, width).index_copy_(0, rows, new.reshape(-1, width))
        return [pool[:, :, : self.visible.shape[-1]] for pool in self.layers[layer]]

    def reorder(self, sentences: Tensor, beams: Tensor) -> None:
        """Goes on with these sentences [B'], which are in order, and these beams [B', K]."""
        if len(sentences) < len(self.visible):
            for pools in self.layers.values():
                pools[:] = [self._moved(pool, pool.shape[2], sentences) for pool in pools]
        self.visible = self.visible[sentences[:, None], beams]

    def _grow(self, slots: int) -> None:
        old, new = self.visible.shape[-1], self.visible.shape[-1] + slots
        for pools in self.layers.values():
            if new > pools[0].shape[2]:
                pools[:] = [self._moved(pool, max(MIN_CAPACITY, 2 * new)) for pool in pools]
            for pool in pools:
                pool[:, :, old:new] = 0  # a masked NaN would still spread
        self.visible = nn.functional.pad(self.visible, (0, slots))

    def _moved(self, pool: Tensor, capacity: int, sentences: Tensor | None = None) -> Tensor:
        """A new pool with the slots that are in use, of these sentences or of all."""
        used = pool[:, :, : self.visible.shape[-1]]
        used = used if sentences is None else used.index_select(0, sentences)
        moved = pool.new_empty(*used.shape[:2], capacity, used.shape[3])
        moved[:, :, : used.shape[2]] = used
        return moved
