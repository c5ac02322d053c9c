"""Executing a notebook, and making one self-contained page of it."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from ..model.errors import InputError

GENERATOR = '<meta name="generator" content="sonarlab">'

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{generator}
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2730; max-width: 1100px;
  margin: 2em auto; padding: 0 1.5em }}
h2 {{ border-bottom: 1px solid #d5dde3; margin-top: 1.6em }}
table {{ border-collapse: collapse; font-size: 14px; margin: .6em 0 }}
th, td {{ padding: .25em .9em; border-bottom: 1px solid #e4eaee; text-align: right }}
.facts th, .facts td {{ text-align: left; vertical-align: top; overflow-wrap: anywhere }}
.facts th {{ white-space: nowrap }}
pre {{ font-size: 13px; white-space: pre-wrap; overflow-wrap: anywhere }}
.recipe, .input pre {{ background: #f4f7f9; padding: 1em }}
.recipe {{ columns: 3 }}
.highlight .k, .highlight .kn {{ color: #0072b2 }}
.highlight .s2, .highlight .s1 {{ color: #007a58 }}
.highlight .c1 {{ color: #667684 }}
.widget {{ border: 1px solid #d5dde3; border-radius: 6px; padding: .2em 1em 1em; margin: 1em 0 }}
.setting {{ margin-right: 1.2em; white-space: nowrap; font-size: 14px }}
img {{ max-width: 100% }}
.anchor-link, .prompt, .logo-block {{ display: none }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


def execute(notebook: NotebookNode, folder: Path, **hooks: object) -> None:
    """Run a notebook in `folder`, and raise an `InputError` with the cause if a cell fails."""
    # With no folders to search, the kernel is this Python, whatever else is installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook,
        manager,
        store_widget_state=False,
        resources={"metadata": {"path": str(folder)}},
        extra_arguments=["--log-level=ERROR"],
        **hooks,
    )
    try:
        client.execute(cleanup_kc=True)
    except CellExecutionError as error:
        raise InputError(f"{error.ename}: {error.evalue}") from error
    except DeadKernelError as error:
        raise InputError("its kernel died, perhaps for lack of memory") from error


def page_of(notebook: NotebookNode, folder: Path, title: str, code: bool = False) -> str:
    """Give an executed notebook as HTML, with the images that it links to in `folder`."""
    exporter = HTMLExporter(
        template_name="basic", exclude_input=not code, exclude_output_prompt=True, embed_images=True
    )
    body = exporter.from_notebook_node(notebook, {"metadata": {"path": str(folder)}})[0]
    return _PAGE.format(generator=GENERATOR, title=escape(title), body=body)


def publish(cells: Sequence[tuple[str, str]], folder: Path, stem: Path) -> None:
    """Run (markdown, code) pairs in `folder`, and write `stem` as ``.ipynb`` and ``.html``."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": kernel})
    for text, code in cells:
        notebook.cells += [nbformat.v4.new_markdown_cell(text)] * bool(text)
        notebook.cells.append(nbformat.v4.new_code_cell(code))
    try:
        execute(notebook, folder)
    except InputError as error:
        raise InputError(f"The results are in {folder}, but its report failed: {error}") from error
    nbformat.write(notebook, stem.with_suffix(".ipynb"))
    stem.with_suffix(".html").write_text(page_of(notebook, folder, "sonarlab report"), "utf-8")
