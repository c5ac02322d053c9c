"""Executing a notebook, and saving it with one self-contained page of its outputs."""

from collections.abc import Sequence
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbconvert import HTMLExporter

from ..model.errors import InputError

_TIMEOUT = 1800  # s for a cell

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sonarlab report</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #1c2730; max-width: 1100px;
  margin: 2em auto; padding: 0 1.5em }}
h2 {{ border-bottom: 1px solid #d5dde3; margin-top: 1.6em }}
table {{ border-collapse: collapse; font-size: 14px; margin: .6em 0 }}
th, td {{ padding: .25em .9em; border-bottom: 1px solid #e4eaee; text-align: right }}
.facts th, .facts td {{ text-align: left; vertical-align: top; overflow-wrap: anywhere }}
.facts th {{ white-space: nowrap }}
pre {{ background: #f4f7f9; padding: 1em; columns: 3; font-size: 13px; white-space: pre-wrap }}
.anchor-link, .prompt {{ display: none }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


def publish(cells: Sequence[tuple[str, str]], folder: Path, stem: Path) -> None:
    """Run (markdown, code) pairs in `folder`, and write `stem` as ``.ipynb`` and ``.html``."""
    notebook = nbformat.v4.new_notebook()
    notebook.metadata["kernelspec"] = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    for text, code in cells:
        notebook.cells += [nbformat.v4.new_markdown_cell(text)] * bool(text)
        notebook.cells.append(nbformat.v4.new_code_cell(code))
    # With no folders to search, the kernel is this Python, whatever else is installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook,
        manager,
        timeout=_TIMEOUT,
        store_widget_state=False,
        resources={"metadata": {"path": str(folder)}},
        extra_arguments=["--log-level=ERROR"],
    )
    try:
        client.execute(cleanup_kc=True)
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        cause = getattr(error, "evalue", error)
        raise InputError(f"The results are in {folder}, but its report failed: {cause}") from error
    nbformat.write(notebook, stem.with_suffix(".ipynb"))
    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    page = _PAGE.format(body=exporter.from_notebook_node(notebook)[0])
    stem.with_suffix(".html").write_text(page, "utf-8")
