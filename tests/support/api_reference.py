"""Writes docs/api.md from the docstrings: `python -m tests.support.api_reference`."""

import inspect
import re

import vidmt
from tests.support.paths import DOCS

GROUPS = {
    "The pipeline": ["Pipeline", "Translator", "VidmtError"],
    "Features": ["open_features", "extract_features", "Features"],
    "Writing a translator": [
        *["TranslationModel", "Preset", "ModelConfig", "TrainingConfig"],
        *["InputSizes", "Source", "Video", "FeatureInput"],
    ],
    "Writing an extractor": ["Extractor"],
}
INTRODUCTION = """# API reference

These are the names that `import vidmt` gives. [From Python](python.md) and
[your own models](extending.md) show them in use. The page is made from the docstrings, by
`python -m tests.support.api_reference`.
"""


def page():
    parts = [INTRODUCTION]
    for title, names in GROUPS.items():
        parts.append(f"## {title}\n")
        for name in names:
            public = getattr(vidmt, name)
            parts.append(entry(f"### `vidmt.{name}`", name, public))
            for member, value in vars(public).items() if inspect.isclass(public) else ():
                if member[0] != "_" and (function := documented_function(value)):
                    is_called = not isinstance(value, property) and not hasattr(value, "func")
                    parts.append(entry(f"#### `{name}.{member}`", is_called and member, function))
    return "\n".join(parts)


def documented_function(member):
    for holder in ("__func__", "fget", "func"):  # class methods, and both kinds of property
        member = getattr(member, holder, member)
    return member if inspect.isfunction(member) and member.__doc__ else None


def entry(heading, called_as, value):
    lines = [heading, ""]
    if called_as and (inspect.isfunction(value) or "Args:" in value.__doc__):
        given = inspect.signature(value).parameters.values()
        plain = [each.replace(annotation=each.empty) for each in given]
        own = inspect.Signature([each for each in plain if each.name not in ("self", "cls")])
        lines += [f"`{called_as}{own}`", ""]
    return "\n".join([*lines, as_markdown(inspect.cleandoc(value.__doc__)), ""])


def as_markdown(docstring):
    """Google's sections become lists, and examples code blocks."""
    blocks = []
    for block in docstring.split("\n\n"):
        title, _, body = block.partition(":\n")
        body = inspect.cleandoc("\n" + body)
        if title in ("Args", "Attributes", "Raises"):
            items = re.sub(r"^(\*?\w+):", r"- `\1`:", body, flags=re.M).replace("\n    ", "\n  ")
            block = items if title == "Args" else f"{title}:\n\n{items}"
        elif title in ("Returns", "Yields"):
            block = f"{title}: {body}"
        elif title == "Example":
            block = f"```pycon\n{body}\n```"
        blocks.append(block)
    return "\n\n".join(blocks)


if __name__ == "__main__":
    (DOCS / "api.md").write_text(page())
