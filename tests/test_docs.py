"""The manual's examples run. Running this file redraws the pictures of the tour."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.absolute()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, run):
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        for command in re.findall(r"^\$ leastwise (.*)", code, re.M):
            status, _, errors = run(*shlex.split(command))
            assert status == 0, errors


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


if __name__ == "__main__":
    os.chdir(ROOT / "docs" / "images")
    exec("".join(code for _, code in examples(ROOT / "docs" / "tour.md")), {})
