"""sacreBLEU's tokenisers, given only the parts of a text that they have not seen yet."""

import re
from collections.abc import Callable
from functools import cache
from itertools import chain

HAN = re.compile("[\u4e00-\u9fa5]+")
ANY_HAN = "一"


def word_splitter(name: str, tokenizer: Callable[[str], str]) -> Callable[[str], list[str]]:
    """A function that equals `tokenizer(text.rstrip()).split()`."""

    @cache
    def split(text: str) -> list[str]:
        return [text] if name == "13a" and text.isalnum() else tokenizer(text).split()

    def by_word(text: str) -> list[str]:
        """No rule of 13a looks past a space."""
        return [*chain.from_iterable(map(split, text.rstrip().split(" ")))]

    def around_han(text: str) -> list[str]:
        """Each Chinese character is a token, and what lies between them is seldom new."""
        runs, words = iter(HAN.findall(text)), list[str]()
        for word in split(HAN.sub(ANY_HAN, text)):
            words += next(runs) if word == ANY_HAN else [word]
        return words

    def whole(text: str) -> list[str]:
        return tokenizer(text.rstrip()).split()

    return {"13a": by_word, "zh": around_han}.get(name, whole)
