"""Telling a base which languages to translate between, in the way that it was trained with."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from langcodes import Language, LanguageTagError

from vidmt.errors import VidmtError, some, unknown
from vidmt.models.translators.configs import PretrainedConfig

DEFAULT_BASES = {
    ("en", "zh"): "Helsinki-NLP/opus-mt-en-zh",  # Apache 2.0
    ("zh", "en"): "Helsinki-NLP/opus-mt-zh-en",  # CC BY 4.0
}
NLLB_CODE = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
TARGET_TAG = re.compile(r">>(\w+)<<|<2([a-z]{2,3}(?:_\w+)?)>")  # Marian's, and MADLAD's
T5_TASK = re.compile(r"translation_(\w+)_to_(\w+)")


class Direction(NamedTuple):
    """The tokenizer's `src_lang` and `tgt_lang`, or else text to put before each sentence."""

    source_code: str | None = None
    target_code: str | None = None
    prefix: str = ""


def default_base(source: str, target: str) -> str:
    for (first, second), base in DEFAULT_BASES.items():
        if _language(source) == first and _language(target) == second:
            return base
    raise VidmtError(
        f"there is no default base from '{source}' to '{target}'; set translator.base to a model "
        "on the Hugging Face Hub, such as the multilingual 'facebook/m2m100_418M', or to its folder"
    )


def find_direction(
    config: PretrainedConfig, source: str, target: str, tokenizer: Any, network_config: Any
) -> Direction:
    def code(side: str, known: Iterable[str]) -> str:
        return _code(config, side, source if side == "source" else target, [*known])

    if hasattr(tokenizer, "src_lang"):  # M2M100, mBART and NLLB
        codes = getattr(tokenizer, "lang_code_to_id", None) or [
            token for token in tokenizer.get_added_vocab() if NLLB_CODE.fullmatch(token)
        ]
        return Direction(code("source", codes), code("target", codes), config.prefix or "")
    if config.prefix is not None:
        return Direction(prefix=config.prefix)

    tags = {m[1] or m[2]: m[0] for m in map(TARGET_TAG.fullmatch, tokenizer.get_vocab()) if m}
    for side in ("source",) if tags else ("source", "target"):
        # Marian names its languages. A longer name may be that of a whole family.
        own = getattr(tokenizer, f"{side}_lang", None)
        if own and len(_language(own)) == 2:
            code(side, [own])
    if tags:
        return Direction(prefix=tags[code("target", tags)] + " ")

    tasks = getattr(network_config, "task_specific_params", None) or {}
    pairs = {m.groups(): tasks[m[0]].get("prefix", "") for m in map(T5_TASK.fullmatch, tasks) if m}
    if pairs:
        first = code("source", (first for first, _ in pairs))
        second = code("target", (second for own, second in pairs if own == first))
        return Direction(prefix=pairs[first, second])
    return Direction()  # such as mT5, which has yet to learn to translate


def _code(config: PretrainedConfig, side: str, language: str, known: list[str]) -> str:
    if given := getattr(config, f"{side}_code"):
        if given not in known:
            raise unknown(f"translator.{side}_code", given, known)
        return given
    if language in known:
        return language
    fitting = [code for code in known if _written_form(code) == _written_form(language)]
    if not fitting:
        raise VidmtError(
            f"{config.base} does not know '{language}' as a {side} language, only "
            f"{some(sorted({*known}), 8)}; choose another translator.base, or teach it the "
            f"language under one of those, with translator.{side}_code"
        )
    return max(sorted(fitting), key=len)  # "cmn_Hans" says more than "cmn"


def _written_form(code: str) -> tuple[str | None, str | None]:
    """("zh", "Hans") for "zh", "zh_CN", "zho_Hans" and "cmn_Hans" alike."""
    try:
        parsed = Language.get(code).prefer_macrolanguage()
    except LanguageTagError:
        return code, None
    return parsed.language, parsed.maximize().script


def _language(code: str) -> str:
    return _written_form(code)[0] or code
