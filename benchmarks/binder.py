"""Do what Binder does, short of Docker, and time the course on one core. It needs uv and Chromium.

uv run python benchmarks/binder.py
"""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
from run import heading, row

import data

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from support import browser  # noqa: E402

HOME, PREFIX = data.SCRATCH / "binder-home", data.SCRATCH / "binder-python"
OWN = ("PYTHON", "SONARLAB", "VIRTUAL_ENV", "XDG", "JUPYTER")
ENV = {name: value for name, value in os.environ.items() if not name.startswith(OWN)}
ENV["PATH"] = f"{PREFIX / 'bin'}:{ENV['PATH']}"
STEPS = ['pip install --no-cache-dir -r "binder/requirements.txt"', "./binder/postBuild"]
CELLS = "jupyterapp.shell.currentWidget.content.widgets.filter((c) => c.model.type === 'code')"


def build():
    for folder in (HOME, PREFIX):
        shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["git", "clone", "-q", ROOT, HOME], check=True)
    planner = ["uvx", "--from", "jupyter-repo2docker", "repo2docker", "--no-build", "--debug", HOME]
    plan = subprocess.run(planner, capture_output=True, text=True, check=True).stdout
    assert all(each in plan for each in [*STEPS, "py-2d3-2e13", "binder/start"]), plan
    subprocess.run(["uv", "venv", "-q", "--seed", "-p", sys.executable, PREFIX], check=True)
    for step, home in zip(STEPS, [Path.home(), HOME], strict=True):  # pip keeps its own settings.
        env = ENV | {"HOME": str(home)}
        subprocess.run(step, shell=True, cwd=HOME, env=env, check=True, timeout=1800)


@contextlib.contextmanager
def server():
    port = browser.free_port()
    command = ["taskset", "-c", "0", "binder/start", "jupyter", "lab", "--allow-root"]
    command += [f"--port={port}", "--no-browser", "--expose-app-in-browser"]
    command += ["--IdentityProvider.token=test", "--LabApp.news_url=None"]
    env = ENV | {"HOME": str(HOME)}
    with subprocess.Popen(command, cwd=HOME, env=env, stderr=subprocess.DEVNULL) as child:
        try:
            browser.wait_until(lambda: browser.answers(f"http://127.0.0.1:{port}/api?token=test"))
            yield psutil.Process(child.pid), f"http://127.0.0.1:{port}/lab"
        finally:
            child.terminate()


def gigabytes(process):
    total = 0
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 1e9


def lesson(number, path):
    """Give the seconds to the first picture and to the end, and the most memory."""
    with server() as (process, address), browser.page() as (tab, outside):
        where = f"/workspaces/w{number}/tree/notebooks/{path.name}" if number else ""
        tab.goto(f"{address}{where}?token=test")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        tab.wait_for_function(f"{kernel}?.status === 'idle'")
        assert tab.evaluate("jupyterapp.shell.currentWidget.title.label") == path.name
        tab.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        began, first, peak = time.monotonic(), None, 0
        while not tab.evaluate(f"{CELLS}.every((cell) => cell.model.executionCount)"):
            peak, seconds = max(peak, gigabytes(process)), time.monotonic() - began
            first = first or (tab.evaluate("!!echogram()?.has_finished()") and seconds)
            assert seconds < 600, f"{path.name} failed, or hangs"
            time.sleep(0.1)
        assert outside == [] and "Traceback" not in tab.inner_text("body")
        return first, time.monotonic() - began, peak


if __name__ == "__main__":
    data.SCRATCH.mkdir(parents=True, exist_ok=True)
    if "--built" not in sys.argv:
        build()
    heading("Notebook", "Seconds", "Peak GB")
    for number, path in enumerate(sorted(HOME.glob("notebooks/*.ipynb"))):
        first, seconds, peak = lesson(number, path)
        row(
            path.stem,
            f"{seconds:.0f}" + f" (first echogram: {first:.0f})" * (not number),
            f"{peak:.2f}",
        )
