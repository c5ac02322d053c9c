import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from support import browser
from typer.testing import CliRunner

import sonarlab as sl
from sonarlab.cli import app
from sonarlab.model import InputError
from sonarlab.workflow.parameters import set_parameters

EVERY_WIDGET = [
    "import holoviews as hv\nimport sonarlab as sl\nhv.extension('bokeh')",
    "name = 'herring'\nsurvey = sl.open_survey(sl.simulate.samples() / 'transects')",
    "survey = survey.isel(ping_time=slice(400))\nsl.widgets.Echogram(survey, recipe='view.toml')",
    "labeler = sl.widgets.Labeler(survey, recipe='unsaved.toml')\nlabeler.next_unlabelled()",
    "labeler.label(name)\nlabeler",
    "sl.widgets.Trainer(labeler)",
    "sl.widgets.Separator(survey)",
    "sl.widgets.SeabedReview(survey)",
    "sl.widgets.Map(sl.simulate.Lake().soundings(500))",
    "sl.widgets.Tracks(sl.simulate.site(seconds=12).cube)",
    "sl.plot.echogram(survey)",
]


def book(path, *sources):
    cells = [new_markdown_cell("# Title"), *map(new_code_cell, sources)]
    nbformat.write(new_notebook(cells=cells), path)
    return path


def test_every_widget_is_a_picture_of_its_saved_state_offline(tmp_path, transects):
    viewer = sl.widgets.Echogram(sl.open_survey(transects), recipe=tmp_path / "view.toml")
    viewer.controls["threshold"].value = -63
    viewer.zoom(depth=(20, 45))
    viewer.save()
    path, label = book(tmp_path / "a.ipynb", *EVERY_WIDGET), "<img src=x onerror=alert(1)>"
    saved = path.read_bytes()
    result = CliRunner().invoke(app, ["report", str(path), "-p", f"name={label}"])
    assert result.exit_code == 0 and path.read_bytes() == saved, result.output
    with browser.page() as (tab, outside):
        errors = []
        tab.on("pageerror", errors.append)
        tab.goto((tmp_path / "a.html").as_uri())
        tab.wait_for_function("plots().length === 21 && plots().every((p) => p.has_finished())")
        assert tab.evaluate("echogram().model.y_range.start") == 45
        assert tab.locator(".widget").count() == 7 and tab.locator("img[src=x]").count() == 0
        text = tab.inner_text("body")
        tab.screenshot(path=tmp_path / "report.png", full_page=True)
    assert outside == [] and errors == []
    said = ["Threshold (dB): -63", "saved in view.toml", "unsaved.toml has not been saved"]
    said += [label, "T080000.raw", "echopype 0.12", "The recipe of widget 7", "are simulated"]
    assert [each for each in said if each not in text] == []
    assert "sonarlab.widgets" not in text and "import sonarlab" not in text


def test_a_failing_cell_is_named_and_the_last_report_stays(tmp_path):
    path = book(tmp_path / "a.ipynb", "depth = 2", "print(10 / depth)")
    page = sl.workflow.publish_notebook(path, code=True).read_text()
    assert "5.0" in page and ">print<" in page and "stills" not in page
    with pytest.raises(InputError, match=r"Cell 3 of .*a\.ipynb.*print\(10.*ZeroDivisionError"):
        sl.workflow.publish_notebook(path, parameters={"depth": "0"})
    assert (tmp_path / "a.html").read_text() == page
    (tmp_path / "a.html").write_text("mine")
    with pytest.raises(FileExistsError):
        sl.workflow.publish_notebook(path)


@pytest.mark.parametrize(
    ("line", "typed", "value"),
    [
        ("x = 1", "-65.5", -65.5),
        ("é = 'é'; x: str = 'a'  # why", "2024", "2024"),
        ("x = 'a'", "'); import os; ('", "'); import os; ('"),
        ("%time pass\nx = [\n1,\n2]", "[3]", [3]),
        ("x = False", "true", True),
        ("x = None", "cruise/", "cruise/"),
        ("Path = len\nx = Path('a')", "abc", 3),
    ],
)
def test_a_parameter_takes_the_kind_of_its_default_and_is_never_run(line, typed, value):
    notebook = new_notebook(cells=[new_code_cell(f"{line}\ny = x")])
    set_parameters(notebook, {"x": typed})
    shell = type("Shell", (), {"run_line_magic": print})
    exec(notebook.cells[0].source, scope := {"get_ipython": lambda: shell})
    assert scope["y"] == value


@pytest.mark.parametrize(("given", "cause"), [({"z": 1}, "are: x"), ({"x": "deep"}, "like 1")])
def test_a_wrong_parameter_is_refused(tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        sl.workflow.publish_notebook(book(tmp_path / "a.ipynb", "x = 1"), parameters=given)
