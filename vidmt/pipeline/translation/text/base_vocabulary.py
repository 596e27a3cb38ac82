"""The tokenizer of a pretrained base, as a source and a target vocabulary."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from vidmt.errors import VidmtError
from vidmt.models.bases import Base, locate
from vidmt.models.translators.configs import PretrainedConfig
from vidmt.models.translators.inputs import END, UNKNOWN
from vidmt.models.translators.pretrained.conventions import Conventions
from vidmt.models.translators.pretrained.languages import Direction, find_direction
from vidmt.models.translators.pretrained.network import load_config, load_tokenizer
from vidmt.pipeline.translation.text.languages import SAMPLE_SENTENCES
from vidmt.pipeline.translation.text.vocabulary import MASK_TOKENS
from vidmt.records import Sentence
from vidmt.run_spec import RunSpec

MAX_UNKNOWN_SHARE = 0.1  # of the training tokens; above it, the base cannot spell the language


class BaseVocabulary:
    """One side. Its ids are vidmt's, so padding and the end are where every model has them."""

    def __init__(self, tokenizer: Any, conventions: Conventions, is_source: bool) -> None:
        self._tokenizer, self._conventions, self._is_source = tokenizer, conventions, is_source
        size = conventions.source_size if is_source else conventions.target_size
        self._base_ids = conventions.base_ids[: size + 1]
        self._ids = {theirs: ours for ours, theirs in reversed([*enumerate(self._base_ids)])}

    def __len__(self) -> int:
        return len(self._base_ids)

    @cached_property
    def tokens(self) -> list[str]:
        if self._is_source:
            names = {token: name for name, token in self._tokenizer.get_vocab().items()}
            pieces = [names.get(token) for token in self._base_ids]
        else:  # Marian may have a second vocabulary, which only this reads
            pieces = self._tokenizer.convert_ids_to_tokens(self._base_ids)
        return [re.sub("[▁Ġ]", " ", piece or "") for piece in pieces]

    def encode(self, text: str) -> list[int]:
        rules = self._conventions
        if not self._is_source:
            return [*self.pieces(text), END]
        before = [self._ids[token] for token in rules.source_before]
        after = [self._ids[token] for token in rules.source_after]
        return before + self.pieces(rules.direction.prefix + text) + after

    def pieces(self, text: str) -> list[int]:
        """The text's own tokens. A "</s>" or "<pad>" in it does not end the sentence."""
        if self._tokenizer.is_fast:  # several times as quick, and the same for both sides
            found = self._tokenizer.backend_tokenizer.encode(text, add_special_tokens=False).ids
        else:
            side = "text" if self._is_source else "text_target"
            found = self._tokenizer(**{side: text}, add_special_tokens=False)["input_ids"]
        return [ours if (ours := self._ids.get(token, 0)) > END else UNKNOWN for token in found]

    def decode(self, ids: list[int]) -> str:
        text = self._tokenizer.decode(
            [self._base_ids[token] for token in ids],
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        )
        for plain, written in self._conventions.punctuation.items():
            mark = re.escape(plain)  # but not inside "1,000" or "12:30"
            text = re.sub(rf"(?<![0-9]){mark}|{mark}(?![0-9])", written, text)
        return text.strip()


def load_base_vocabularies(folder: Path) -> tuple[BaseVocabulary, BaseVocabulary]:
    conventions, tokenizer = Conventions.load(folder), load_tokenizer(Base(str(folder)))
    _set_languages(tokenizer, conventions.direction)
    return _both_sides(tokenizer, conventions)


def copy_base_vocabularies(
    config: PretrainedConfig, spec: RunSpec, sentences: Sequence[Sentence], root: Path, folder: Path
) -> tuple[BaseVocabulary, BaseVocabulary]:
    """Puts the base's tokenizer and config in a run's `folder`, if it suits these sentences."""
    assert config.base and config.revision
    base = locate(config.base, config.revision, root)
    network, tokenizer = load_config(base), load_tokenizer(base)
    direction = find_direction(config, spec.source, spec.target, tokenizer, network)
    _set_languages(tokenizer, direction)
    conventions = Conventions.of(config.base, tokenizer, network, direction)

    source, target = _both_sides(tokenizer, conventions)
    if spec.mask and any(UNKNOWN in source.pieces(token) for token in MASK_TOKENS):
        raise VidmtError(f"translator.mask: the tokenizer of {config.base} cannot spell '[n]'")
    sample = sentences[:: 1 + len(sentences) // SAMPLE_SENTENCES]
    for side, vocabulary in {"source": source, "target": target}.items():
        tokens = [token for each in sample for token in vocabulary.pieces(getattr(each, side))]
        if (share := tokens.count(UNKNOWN) / max(1, len(tokens))) > MAX_UNKNOWN_SHARE:
            raise VidmtError(
                f"{config.base} cannot spell '{getattr(spec, side)}': {share:.0%} of the {side} "
                "tokens are unknown to its tokenizer; choose another translator.base"
            )
    if spec.training.steps != 0 or spec.training.init_from:  # else it is the base as published
        conventions.punctuation = _lost_punctuation(target, sentences)

    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    conventions.save(folder)
    return source, target


def _lost_punctuation(target: BaseVocabulary, sentences: Sequence[Sentence]) -> dict[str, str]:
    """Most tokenizers turn "，" into ",". Where the corpus prefers the first, it is put back."""
    counts = Counter("".join(each.target or "" for each in sentences))
    lost = {}
    for written, count in reversed(counts.most_common()):
        if unicodedata.category(written).startswith("P"):
            plain = target.decode(target.pieces(written))
            if len(plain) == 1 and counts[plain] < count:
                lost[plain] = written
    return lost


def _set_languages(tokenizer: Any, direction: Direction) -> None:
    if direction.source_code:
        tokenizer.src_lang, tokenizer.tgt_lang = direction.source_code, direction.target_code


def _both_sides(tokenizer: Any, conventions: Conventions) -> tuple[BaseVocabulary, BaseVocabulary]:
    return (
        BaseVocabulary(tokenizer, conventions, is_source=True),
        BaseVocabulary(tokenizer, conventions, is_source=False),
    )
