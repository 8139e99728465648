"""Every link and picture in the docs leads somewhere, and the index lists every page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links_of(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub("`[^`\n]*`", "", prose_of(page)))
    parts = (target.partition("#") for target in targets if not re.match(r"\w+:", target))
    return [((page.parent / path).resolve() if path else page, name) for path, _, name in parts]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = links_of(page)
    broken = [
        (to, name) for to, name in links if not to.exists() or (name and name not in anchors_of(to))
    ]
    assert broken == []


def test_the_index_lists_every_page_and_every_picture_is_used():
    index = ROOT / "docs" / "README.md"
    assert {*(ROOT / "docs").rglob("*.md")} - {to for to, _ in links_of(index)} <= {index}
    used = {to for page in PAGES for to, _ in links_of(page)}
    assert {*(ROOT / "docs" / "images").iterdir()} <= used
