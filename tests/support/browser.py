"""Chromium, kept to loopback, and a real JupyterLab."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request

import nbformat
import pytest
from playwright.sync_api import sync_playwright

PLOTS = """
window.plots = () => {
    const found = [];
    const walk = (view) => {
        if (view.frame) found.push(view);
        (view.child_views ?? []).forEach(walk);
    };
    (window.Bokeh?.index?.roots ?? []).forEach(walk);
    return found;
};
window.images = (plot) => plot.model.renderers.filter((r) => r.data_source?.data.image);
window.echogram = () => plots().find((plot) => images(plot).length);
window.pixels = () => Array.from(images(echogram())[0].data_source.data.image[0]);
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2).close()
    except OSError:
        return False
    return True


@contextlib.contextmanager
def process(*arguments, **options):
    """Run a module of this Python until the block ends."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **quiet | options)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(15)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


@contextlib.contextmanager
def page():
    """Give a page, and the list of the addresses beyond this machine that it asked for."""
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    outside = []

    def route(request):
        if request.request.url.startswith(("http://127.0.0.1", "file:")):
            request.continue_()
        else:
            outside.append(request.request.url)
            request.abort()

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        tab = browser.new_page(viewport={"width": 1400, "height": 1300})
        tab.set_default_timeout(1000 * int(os.environ.get("BROWSER_SECONDS", 180)))
        tab.route("**/*", route)
        tab.add_init_script(PLOTS)
        yield tab, outside
        browser.close()


@contextlib.contextmanager
def lab(folder, tab, notebook=""):
    """Start `sonarlab lab`, open a notebook (by default the tour), and run all its cells."""
    port = free_port()
    address, token = f"http://127.0.0.1:{port}", "?token=test"
    options = [f"--port={port}", "--no-browser", "--expose-app-in-browser"]
    options += ["--IdentityProvider.token=test", "--LabApp.news_url=None"]
    private = ("JUPYTERLAB_WORKSPACES_DIR", "JUPYTERLAB_SETTINGS_DIR", "JUPYTER_RUNTIME_DIR")
    env = os.environ | {name: str(folder / f".{name}") for name in private}
    with process("sonarlab", "lab", folder, *options, env=env):
        wait_until(lambda: answers(f"{address}/api{token}"))
        tab.goto(f"{address}/lab/tree/{notebook}{token}" if notebook else f"{address}/{token}")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        tab.wait_for_function(f"{kernel}?.status === 'idle'")
        tab.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        yield


@contextlib.contextmanager
def cells(folder, *sources, plots, height=1800):
    """Run cells in JupyterLab, wait for so many plots, and check that nothing left the machine."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "test.ipynb")
    with page() as (tab, outside), lab(folder, tab, "test.ipynb"):
        tab.set_viewport_size({"width": 1400, "height": height})
        tab.wait_for_function(
            f"plots().length === {plots} && plots().every((p) => p.has_finished())"
        )
        tab.wait_for_timeout(1500)
        yield tab
        tab.screenshot(path=folder / "last.png")
    assert outside == []


def on_screen(tab, x, y, plot="echogram()"):
    """Give the pixel of the page at a plot's data coordinates."""
    script = f"""([x, y]) => {{
        const plot = {plot}, box = plot.canvas_view.events_el.getBoundingClientRect();
        return [box.x + plot.frame.x_scale.compute(x), box.y + plot.frame.y_scale.compute(y)];
    }}"""
    return tab.evaluate(script, [float(x), float(y)])


def draw_box(tab, one, other):
    tab.locator(".bk-tool-icon-box-edit").first.click()
    tab.mouse.move(*one)
    tab.keyboard.down("Shift")
    tab.mouse.down()
    tab.mouse.move(*other, steps=5)
    tab.mouse.up()
    tab.keyboard.up("Shift")
