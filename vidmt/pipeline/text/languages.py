"""What the rest needs to know of a language."""

import re

UNSPACED = {"zh", "ja", "th", "lo", "km", "my"}


def written_without_spaces(language: str) -> bool:
    return re.split("[-_]", language.lower())[0] in UNSPACED
