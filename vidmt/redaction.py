"""Taking passwords and signed tokens out of text before it is shown or stored."""

import re

URL = re.compile(r"([a-z][a-z0-9+.-]*://)(?:[^\s/?#]*@)?([^\s?#'\"]*)(?:[?#][^\s'\"]*)?", re.I)


def redact(text: str) -> str:
    """The text with each URL cut down to its scheme, host and path."""
    return URL.sub(r"\1\2", text)
