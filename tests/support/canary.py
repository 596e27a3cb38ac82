"""A secret to put in URLs, and a search for it in all that vidmt writes and prints."""

from pathlib import Path

CANARY = "c4naryS3cret"


def with_secrets(url):
    """The URL with the canary as its password and as its signature."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://user:{CANARY}@{rest}{'&' if '?' in rest else '?'}Signature={CANARY}"


def with_password(url):
    return url.replace("://", f"://user:{CANARY}@", 1)


def leaks(folder, *outputs, own_files=("vidmt.toml", "train.jsonl")):
    """The files under `folder` that hold the canary in name or content, and such `outputs`.

    `own_files` are the names of those in which the user wrote it.
    """
    files = [
        str(path)
        for path in Path(folder).rglob("*")
        if path.name not in own_files
        and (CANARY in path.name or (path.is_file() and CANARY.encode() in path.read_bytes()))
    ]
    return files + [text for text in outputs if CANARY in text]
