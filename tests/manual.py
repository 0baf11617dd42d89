"""Reads the commands and links in the manual's pages."""

import re
import shlex

from tests.support import ROOT

PAGES = {page.stem: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(page):
    """Returns each `copydesk` or `curl` command on a page as a list of its words."""
    lines = (shlex.split(line, comments=True) for block in blocks(page) for line in block.splitlines())
    return [words for words in lines if words and words[0] in ("copydesk", "curl")]


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
