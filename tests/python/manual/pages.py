"""Reads the manual's Markdown."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_INDENTED = re.compile(r"\n\n((?: {4}.*\n)+)")


def blocks(page, language):
    return [code for name, code in _FENCED.findall(page.read_text()) if name == language]


def indented_lines(page):
    text = _FENCED.sub("", page.read_text())
    return [line[4:] for block in _INDENTED.findall(text) for line in block.splitlines()]


def prose(page):
    return _INDENTED.sub("\n\n", _FENCED.sub("", page.read_text()))


def anchors(page):
    """As GitHub makes them."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        slug = re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
        found.append(slug)
    return {
        f"{slug}-{earlier}" if (earlier := found[:place].count(slug)) else slug
        for place, slug in enumerate(found)
    }


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor
