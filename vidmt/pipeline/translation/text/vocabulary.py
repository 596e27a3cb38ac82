"""Vocabularies of words, characters or subwords."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import sentencepiece

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.inputs import BEGIN, END, PAD, UNKNOWN
from vidmt.pipeline.translation.text.languages import written_without_spaces
from vidmt.records import Sentence
from vidmt.storage.files import read_json, write_bytes, write_json

MASK_TOKENS = ["[c]", "[n]", "[v]", "[p]"]
WORD = re.compile(r"\[[cnvp]\]|\w+|\S")
SPACED_WORD = re.compile(r" ?(?:\w+|\S)")  # keeps its space, so that joining undoes splitting
SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]


def _split(text: str, unit: str) -> list[str]:
    text = " ".join(text.split())
    if unit == "character":
        return list(text)
    return (
        WORD.findall(text.lower()) if unit == "lower-case word" else SPACED_WORD.findall(" " + text)
    )


class Tokens:
    """Whole words or single characters."""

    def __init__(self, unit: str, tokens: list[str]) -> None:
        self.unit, self.tokens = unit, tokens
        self._ids = {token: number for number, token in enumerate(tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(token, UNKNOWN) for token in _split(text, self.unit)] + [END]

    def decode(self, ids: list[int]) -> str:
        return "".join(self.tokens[number] for number in ids).strip()

    def save(self, stem: Path) -> None:
        write_json(stem.with_suffix(".json"), {"unit": self.unit, "tokens": self.tokens})


class Subwords:
    """Byte-pair encoding. Text is not normalised: NFKC would change punctuation and cost BLEU."""

    def __init__(self, model: bytes, is_source: bool) -> None:
        self._model, self._is_source = model, is_source
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.tokens = [self._pieces.id_to_piece(n).replace("▁", " ") for n in range(len(self))]

    def __len__(self) -> int:
        return len(self._pieces)

    @staticmethod
    def prepare(text: str, is_source: bool) -> str:
        return " ".join(_split(text, "lower-case word") if is_source else text.split())

    def encode(self, text: str) -> list[int]:
        return [*self._pieces.encode(self.prepare(text, self._is_source)), END]

    def decode(self, ids: list[int]) -> str:
        return self._pieces.decode(ids)

    def save(self, stem: Path) -> None:
        write_bytes(stem.with_suffix(".bpe"), self._model)


Vocabulary = Tokens | Subwords


def learn_vocabulary(
    texts: Iterable[str], language: str, is_source: bool, config: TrainingConfig
) -> Vocabulary:
    """A source is lower-cased; a target keeps its case and spacing."""
    if written_without_spaces(language):
        unit = "character"
    elif config.vocabulary == "words":
        unit = "lower-case word" if is_source else "word"
    else:
        return _learn_subwords(
            [Subwords.prepare(text, is_source) for text in texts], is_source, config.merges
        )
    counts = Counter(token for text in texts for token in _split(text, unit))
    frequent = sorted(token for token, count in counts.items() if count >= config.min_count)
    return Tokens(unit, SPECIALS + (frequent or sorted(counts)))


def learn_joint_vocabulary(pairs: Sequence[Sentence], config: TrainingConfig) -> Subwords:
    """One for both languages, with `config.merges` for each."""
    texts = [Subwords.prepare(each.source, is_source=True) for each in pairs]
    texts += [Subwords.prepare(each.target or "", is_source=False) for each in pairs]
    return _learn_subwords(texts, is_source=True, merges=2 * config.merges)


def _learn_subwords(texts: list[str], is_source: bool, merges: int) -> Subwords:
    whole = [f"▁{token}" for token in MASK_TOKENS] if is_source else []
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type="bpe",
        vocab_size=len(SPECIALS) + len(whole) + len(set("".join(texts)) | {" "}) + merges,
        hard_vocab_limit=False,  # a small corpus runs out of merges
        character_coverage=1.0,
        normalization_rule_name="identity",
        user_defined_symbols=whole,
        pad_id=PAD,
        unk_id=UNKNOWN,
        bos_id=BEGIN,
        eos_id=END,
        max_sentence_length=2**16,
        num_threads=1,
        minloglevel=2,
    )
    return Subwords(model.getvalue(), is_source)


def load_vocabulary(stem: Path, is_source: bool) -> Vocabulary:
    if stem.with_suffix(".bpe").exists():
        return Subwords(stem.with_suffix(".bpe").read_bytes(), is_source)
    return Tokens(**read_json(stem.with_suffix(".json")))
