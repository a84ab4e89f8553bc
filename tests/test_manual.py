"""The manual's links, and its examples of code."""

import re

import pytest
import yaml

from domain.call import Reply
from tests.lab import CHECKOUT, statuses

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def links(page):
    """Each as a file and an anchor."""
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    found = (link.partition("#") for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose))
    return {((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in found}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    assert not [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


async def test_the_harness_check_and_loader_that_it_shows_work_together(lab, monkeypatch):
    blocks = FENCED.findall((CHECKOUT / "docs/extending.md").read_text())
    for code in (code for language, code in blocks if language == "python"):
        lab.write(code.splitlines()[0].removeprefix("# "), code)
    lab.write("questions.csv", dict(blocks)["csv"])
    monkeypatch.syspath_prepend(lab.folder)
    lab.provider.script = lambda asked: Reply(message="Hm. " * 31 if "interest is 10.3" in asked.text else "185.4")
    sweep = yaml.safe_load(dict(blocks)["yaml"])
    attempts = await lab.run_all(sweep["agents"][0] | {"model": "m"}, tasks=sweep["tasks"])
    assert {attempt["task"]: statuses(attempt) for attempt in attempts} == {
        "debt": {"right": "met", "brief": "met"},
        "cover": {"right": "unmet", "brief": "unmet"},
    }
