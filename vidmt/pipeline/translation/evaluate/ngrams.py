"""Counting the n-grams that translations share with their references, for many sentences at once.

sacreBLEU counts them one by one in Python. `benchmarks/scoring.py` measures the difference.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np


class Tokens(NamedTuple):
    """Several texts of each sentence: the systems' translations, and then the references."""

    ids: np.ndarray  # of all the texts, end to end
    lengths: np.ndarray  # [sentences, texts]

    @classmethod
    def of_words(cls, texts: Sequence[Sequence[str]], sentences: int) -> "Tokens":
        words = [*chain.from_iterable(texts)]
        numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
        ids = np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))
        return cls(ids, np.reshape([*map(len, texts)], (sentences, -1)))

    @classmethod
    def of_characters(cls, texts: Sequence[str], sentences: int) -> "Tokens":
        """Without the spaces."""
        texts = ["".join(text.split()) for text in texts]
        ids = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        return cls(ids.astype(np.int64), np.reshape([*map(len, texts)], (sentences, -1)))

    def totals(self, orders: int) -> np.ndarray:
        """The number of n-grams in each text: [sentences, texts, orders]."""
        return np.maximum(self.lengths[..., None] - np.arange(orders), 0)


def clipped_matches(tokens: Tokens, systems: int, orders: int, pool: bool) -> np.ndarray:
    """Returns [sentences, systems, references, orders].

    With `pool` the references count as one, which holds each n-gram as often as any of them does.
    """
    (sentences, texts), lengths = tokens.lengths.shape, tokens.lengths.ravel()
    matches = np.zeros((sentences, systems, 1 if pool else texts - systems, orders), np.int64)
    sentence, text = np.divmod(np.repeat(np.arange(lengths.size), lengths), texts)
    ends, vocabulary = np.repeat(lengths.cumsum(), lengths), tokens.ids.max(initial=0) + 1
    # An n-gram's number is made from that of its first n - 1 tokens, and at first from its
    # sentence's. So no two sentences share one, and each sentence's are consecutive.
    starts, ngrams = np.arange(len(tokens.ids)), sentence
    for order in range(orders):
        keys = ngrams * vocabulary + tokens.ids[starts + order]
        distinct, ngrams = np.unique(keys, return_inverse=True)
        size = len(distinct)
        counts = np.bincount(text[starts] * size + ngrams, minlength=texts * size)
        written, wanted = np.split(counts.reshape(texts, size), [systems])
        if pool:
            wanted = wanted.max(axis=0, keepdims=True)
        owners = np.empty(size, np.int64)
        owners[ngrams] = sentence[starts]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        shared = np.add.reduceat(np.minimum(written[:, None], wanted), firsts, axis=-1)
        matches[owners[firsts], ..., order] = np.moveaxis(shared, -1, 0)
        # Only an n-gram that matches can begin a longer one that does.
        grows = np.minimum(written.max(axis=0), wanted.max(axis=0))[ngrams] > 0
        grows &= starts + order + 1 < ends[starts]
        starts, ngrams = starts[grows], ngrams[grows]
    return matches
