"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from runner.cli import execute

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def commands(script):
    found = re.findall(r"(?m)(?:^|&& )python -m runner (.*)", script.replace("\\\n", " "))
    return [shlex.split(line, comments=True) for line in found]


def follow(page):
    """Do what the page says, but for `ui`, which would not return. Gives the commands' count."""
    names, count = {}, 0
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "yaml":
            Path(text.split()[1]).write_text(text)  # its first line is a comment with its name
        for arguments in commands(text) if language == "sh" else ():
            if arguments[0] != "ui":
                assert execute(arguments) == 0, arguments
                count += 1
    return count


def test_the_tutorial_and_the_readme_run(capsys):
    assert follow(ROOT / "docs" / "tutorial.md") == 5
    assert "dataset.group=patient" in capsys.readouterr().out  # the notice that it speaks of
    assert follow(ROOT / "README.md") >= 2
    printed = capsys.readouterr().out
    scores, _, conclusion = dict(blocks(ROOT / "README.md"))["text"].rpartition("\n\n")
    assert scores in printed  # the job's paths stand between the two
    assert conclusion in printed


def test_the_python_page_runs(capsys):
    follow(ROOT / "docs" / "python.md")
    assert capsys.readouterr().out.endswith("} knn\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
