"""What the rest needs to know of a language."""

import re
from collections.abc import Sequence

from vidmt.errors import VidmtError
from vidmt.records import Sentence

# The languages that are written without spaces. Japanese comes first, for it uses Chinese letters.
SCRIPTS = {
    "ja": re.compile("[\u3040-\u30ff]"),
    "zh": re.compile("[\u4e00-\u9fff]"),
    "th": re.compile("[\u0e00-\u0e7f]"),
    "lo": re.compile("[\u0e80-\u0eff]"),
    "km": re.compile("[\u1780-\u17ff]"),
    "my": re.compile("[\u1000-\u109f]"),
}
MIN_SCRIPT_SHARE = 0.2  # of the letters
SAMPLE_SENTENCES = 1000


def primary(language: str) -> str:
    """ "zh" for "zh-Hans"."""
    return re.split("[-_]", language.lower())[0]


def written_without_spaces(language: str) -> bool:
    return primary(language) in SCRIPTS


def unspaced_language(texts: Sequence[str]) -> str | None:
    """The language of texts in a script without spaces, or None for any other."""
    text = "".join(texts[:: 1 + len(texts) // SAMPLE_SENTENCES])
    threshold = MIN_SCRIPT_SHARE * sum(map(str.isalpha, text))
    return next(
        (name for name, script in SCRIPTS.items() if len(script.findall(text)) > threshold), None
    )


def check_languages(sentences: Sequence[Sentence], source: str, target: str) -> None:
    """The languages decide between characters and words, in the vocabulary and in BLEU."""
    sample = sentences[:: 1 + len(sentences) // SAMPLE_SENTENCES]
    for side, language in {"source": source, "target": target}.items():
        texts = [text for each in sample if (text := getattr(each, side))]
        found = unspaced_language(texts)
        is_segmented = sum(each.count(" ") for each in texts) > sum(map(len, texts)) / 8
        wrong = not found if written_without_spaces(language) else found and not is_segmented
        if texts and wrong:
            raise VidmtError(
                f"corpus.{side} = '{language}', but the {side} sentences are in another script, "
                f"such as {texts[0][:40]!r}; set corpus.{side} to their language"
            )
