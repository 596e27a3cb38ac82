"""Running the `console` blocks of a page of the manual."""

import re
import shlex

from tests.support.manual import code_blocks
from tests.support.workspaces import vidmt


def check_transcripts(page, folder):
    """Each command must print what the page shows, up to any "...", but for figures and hashes."""
    blocks = "".join(code_blocks(page, "console"))
    transcripts = re.findall(r"^\$ vidmt (.*)\n((?:(?!\$).*\n)*)", blocks, re.M)
    assert transcripts
    for command, shown in transcripts:
        printed = outline(vidmt(*shlex.split(command), "-C", folder).stdout)
        beginning, is_cut, _ = shown.partition("\n...")
        wanted = outline(beginning)
        assert (printed[: len(wanted)] if is_cut else printed) == wanted, command


def outline(text):
    return re.sub(r"\b[0-9a-f]{8}\b|\d[\d.,]*|[-─]{2,}", "#", text).split()
