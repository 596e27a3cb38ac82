"""BPE-dropout (Provilkov et al., 2020): training sees a word in several segmentations.

SentencePiece's own cannot be seeded for each step, so a resumed run would get other batches. This
one undoes merges of the usual segmentation, and tries no others in their place.
"""

from collections.abc import Sequence
from random import Random

from vidmt.pipeline.translation.text.vocabulary import MASK_TOKENS, SPECIALS, Subwords

MAX_GROWTH = 1.15  # of a batch's longest sentence, to which all the others are padded


class BpeDropout:
    """It leaves the tokens of any other kind of vocabulary as they are."""

    def __init__(self, vocabulary: object) -> None:
        self._halves = _halves(vocabulary.tokens) if isinstance(vocabulary, Subwords) else {}

    def __call__(
        self, batch: Sequence[Sequence[int]], rate: float, random: Random
    ) -> list[list[int]]:
        limit = MAX_GROWTH * max(map(len, batch))

        def within_limit(tokens: Sequence[int], rate: float) -> list[int]:
            pieces = self._split(tokens, rate, random)
            return pieces if len(pieces) <= limit else within_limit(tokens, rate / 2)

        return [within_limit(tokens, rate) for tokens in batch]

    def _split(self, tokens: Sequence[int], rate: float, random: Random) -> list[int]:
        def pieces(token: int) -> list[int]:
            if token not in self._halves:
                return [token]
            left, right = self._halves[token]
            parts = pieces(left) + pieces(right)
            # A merge needs both of its halves whole.
            return [token] if len(parts) == 2 and random.random() >= rate else parts

        return [piece for token in tokens for piece in pieces(token)]


def _halves(tokens: list[str]) -> dict[int, tuple[int, int]]:
    """What each token was merged from. The model keeps only the order of its merges."""
    ids = {
        token: number
        for number, token in enumerate(tokens)
        if token.strip() not in (*SPECIALS, *MASK_TOKENS)
    }

    def last_merged(pair: tuple[int, int]) -> int:
        return max(half if len(tokens[half]) > 1 else 0 for half in pair)

    halves = {}
    for token, number in ids.items():
        cuts = ((token[:cut], token[cut:]) for cut in range(1, len(token)))
        if pairs := [
            (ids[left], ids[right]) for left, right in cuts if left in ids and right in ids
        ]:
            halves[number] = min(pairs, key=last_merged)
    return halves
