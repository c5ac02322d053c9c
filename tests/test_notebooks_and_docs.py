import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import browser

import sonarlab as sl
from sonarlab.workflow import lab

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python\n" in p.read_text()
]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_saved_clean_and_runs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    text = "".join(cell.source for cell in notebook.cells)
    assert all(part in text for part in ("You will learn", "<summary>Answer", "your own"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [
        output.text
        for output in outputs
        if output.get("name") == "stderr" and "%|" not in output.text and output.text.strip()
    ] == []


def test_lab_opens_on_the_tour_and_draws_offline(tmp_path):
    with browser.page() as (tab, outside), browser.lab(tmp_path, tab):
        assert tab.evaluate("jupyterapp.shell.currentWidget.title.label") == lab.TOUR
        tab.wait_for_function("echogram()?.has_finished()")
        assert tab.evaluate("pixels().some((value) => value > -20)")
    assert outside == []


def test_lab_leaves_an_edited_notebook_alone(tmp_path):
    (tmp_path / lab.TOUR).write_text("mine")
    lab.prepare(tmp_path)
    assert (tmp_path / lab.TOUR).read_text() == "mine"
    assert len(list(tmp_path.glob("*.ipynb"))) == len(NOTEBOOKS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_in_the_docs_run(page, tmp_path, transects, monkeypatch):
    shutil.copytree(transects, tmp_path / "cruise")
    monkeypatch.chdir(tmp_path)
    scope = {"sl": sl}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, scope)
    assert len(scope) > 2


def test_the_recipe_in_the_docs_has_the_defaults(tmp_path):
    [text] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.DOTALL)
    (tmp_path / "recipe.toml").write_text(text)
    assert sl.Recipe.read(tmp_path / "recipe.toml") == sl.Recipe()


def test_the_api_reference_is_that_of_the_docstrings():
    builder = runpy.run_path(ROOT / "docs" / "build_api.py")
    assert builder["page"]() == builder["PAGE"].read_text(), "Run docs/build_api.py"


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            assert (target := page.parent / (name or page.name)).exists(), (page, name)
            if anchor:
                assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor
