"""The manual leads only to what exists, and each of its examples is one that a test runs."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n.*?^```$", re.DOTALL | re.MULTILINE)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each file that the page links to, with the anchor."""
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@every_page
def test_links_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert {path for path, _ in links(PAGES[0])} >= set(ROOT.resolve().glob("docs/*.md"))


@every_page
def test_the_scripts_and_make_goals_that_a_page_names_exist(page):
    text = page.read_text("utf-8")
    for path in re.findall(r"\b(?:benchmarks|docs|examples|tests|tools)/[\w/]+(?:\.py)?", text):
        assert any(ROOT.glob(f"{path}*")), path
    goals = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    assert set(re.findall(r"(?:`|^)make ([\w-]+)(?=`| {2})", text, re.MULTILINE)) <= set(goals)


@every_page
def test_no_block_of_code_escapes_the_tests(page):
    """pytest runs every pycon block, and `make dist` builds the first one of Cython."""
    languages = BLOCK.findall(page.read_text("utf-8"))
    untested = [language for language in languages if language not in ("pycon", "sh", "text")]
    assert untested == (["cython"] if page.name == "cython.md" else [])


@pytest.mark.parametrize("name", ["demo", "overfitting"])
def test_a_script_saves_its_picture(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")  # so that the demo's own entry is undone too
    runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    assert (tmp_path / f"{name}.png").exists()
