"""Taking passwords and signed tokens out of text before it is shown or stored."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from vidmt.records import short_hash

# A password may hold any character; only a port is made of digits and ends the host.
USER = r"(?:[^/?#:@\[]*:(?!\d+(?:[/?#]|$))[^@]*@)?(?:[^/?#]*@)?"
URL_IN_TEXT = re.compile(r"\b[a-z][a-z0-9+.-]{0,15}://\S*[^\s'\")\]}>,.:;]", re.I)
URL_PARTS = re.compile(rf"([^:]*://)?({USER})([^?#]*)\??([^#]*)#?(.*)", re.S)
BARE_QUERY = re.compile(r"(?<=\S)\?([\w.%-]+=[^\s#'\"]*)")  # after a path without its host
BARE_USER = re.compile(r"(?<![\w.-])[\w.-]+:[^\s@/]+@(?=[\w.-]+:\d)")  # a proxy without its scheme
PATH_PARAMETER = re.compile(r";[^/]*=[^/]*|(?<=/)[^/;]*(?:token|hmac|signature|exp)=[^/]*", re.I)
HARMLESS = re.compile(
    r"v=[\w-]{11}|(?:id|t|start|end|dl|raw|download)=[\d.,hms]{1,9}"
    r"|url=[0-9a-f]{16}"  # what `public_url` appends
)
PLAIN = re.compile(r"[^@?#;=]*(\?v=[\w-]{11})?")

# Parameters that say who asks and until when, and never which file.
SIGNING = re.compile(
    r"x-(amz|goog|oss)-.*|(aws|google|oss)access(key)?id|signature|sig|hmac|expires?|exp|policy"
    r"|key-pair-id|keyname|hdnt[sl]|(access|auth|private)[_-]?token|api[_-]?key|password|passwd|pwd"
)
AZURE_SIGNING = re.compile(r"s[eprstv]|spr|srt|sip|sk(oid|tid|[estv])")
# These may name the file, as in /download?token=..., unless the path already does.
TOKENS = re.compile(r"token|auth|jwt|secret")
FILE_NAME = re.compile(r"/[^/]+\.(?!php|aspx?$|jsp$|cgi$|html?$|do$)\w{2,6}$", re.I)
MIN_SECRET_CHARACTERS = 6  # shorter pieces of a URL also occur in ordinary words


class _Url(NamedTuple):
    scheme: str
    user: str
    address: str  # the host and path
    query: str
    fragment: str

    @classmethod
    def parse(cls, url: str) -> "_Url":
        """Unlike `urlsplit`, this takes a malformed URL, whose password is no less secret."""
        parts = URL_PARTS.match(url)
        assert parts  # every group may be empty
        return cls(*parts.groups(""))

    @property
    def shown(self) -> str:
        address = PATH_PARAMETER.sub("", self.address)
        return self.scheme + address + _harmless("?", self.query) + _harmless("#", self.fragment)

    @property
    def hidden_parameters(self) -> list[str]:
        return [each for each in self.query.split("&") if each and not HARMLESS.fullmatch(each)]

    @property
    def secrets(self) -> set[str]:
        values = [self.user.rstrip("@").split(":", 1)[-1]]
        values += [each.split("=", 1)[-1] for each in self.hidden_parameters]
        forms = {*values, *map(unquote, values)}
        # A library may cut a token at a slash or a dot, taking it for a file's name.
        forms |= {piece for form in forms for piece in re.split(r"[/.?#]", form)}
        return {form for form in forms if len(form) >= MIN_SECRET_CHARACTERS}


def redact(text: str, *urls: str | None) -> str:
    """The text without user names, passwords and queries, except the likes of YouTube's `v=`.

    The secrets of `urls` are also taken out where they stand alone, as in a server's reply.
    """
    known = {url: _Url.parse(url) for url in urls if url}
    for url, parts in known.items():
        text = text.replace(url, parts.shown)
    text = URL_IN_TEXT.sub(lambda url: _Url.parse(url[0]).shown, text)
    text = BARE_QUERY.sub(lambda query: _harmless("?", query[1]), BARE_USER.sub("", text))
    secrets = {secret for parts in known.values() for secret in parts.secrets}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def public_url(url: str) -> str:
    """A name for what a URL points to, which holds no secret and outlasts signing it again.

    What is hidden and may choose the file is kept as a hash, so that two files never share a name.
    """
    if PLAIN.fullmatch(url):
        return url
    parts = _Url.parse(url)
    names_a_file = FILE_NAME.search(PATH_PARAMETER.sub("", parts.address))
    names = {each: unquote(each.partition("=")[0]).lower() for each in parts.hidden_parameters}
    hidden = sorted(
        each
        for each, name in names.items()
        if not SIGNING.fullmatch(name)
        and not ("sig" in names.values() and AZURE_SIGNING.fullmatch(name))
        and not (names_a_file and TOKENS.fullmatch(name))
    )
    if not names_a_file:
        hidden += PATH_PARAMETER.findall(parts.address)
    if parts.fragment and not HARMLESS.fullmatch(parts.fragment):
        hidden.append(parts.fragment)
    if not hidden:
        return parts.shown
    return f"{parts._replace(fragment='').shown}#url={short_hash(hidden, 16)}"


def _harmless(mark: str, query: str) -> str:
    kept = "&".join(filter(HARMLESS.fullmatch, query.split("&")))
    return mark + kept if kept else ""
