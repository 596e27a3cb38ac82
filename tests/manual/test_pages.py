"""The manual says what the code does."""

import ast
import re

import pytest

import vidmt
from tests.support import api_reference
from tests.support.paths import DOCS

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_api_reference_is_current_and_whole():
    assert (DOCS / "api.md").read_text() == api_reference.page()
    listed = [name for names in api_reference.GROUPS.values() for name in names]
    assert sorted(listed) == sorted(vidmt.__all__)


def test_troubleshooting_quotes_real_messages():
    def text(node):
        if isinstance(node, ast.JoinedStr):
            return "".join(map(text, node.values))
        return str(node.value) if isinstance(node, ast.Constant) else "…"

    sources = (ast.parse(file.read_text()) for file in (ROOT / "vidmt").rglob("*.py"))
    strings = "\n".join(text(node) for source in sources for node in ast.walk(source))
    with_messages = (DOCS / "troubleshooting.md").read_text().partition("## With no message")[0]
    quoted = re.findall(r"^\| `(.*?)` \|", with_messages, re.M)
    patterns = [".+".join(map(re.escape, each.strip("… ").split("…"))) for each in quoted]
    assert len(patterns) > 20
    assert [each for each in patterns if not re.search(each, strings)] == []
