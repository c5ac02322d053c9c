"""Write api.md from the docstrings: uv run python docs/build_api.py."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sonarlab as sl
from sonarlab.recipe.settings import Settings

PAGE = Path(__file__).with_name("api.md")
PACKAGES = "io echogram labels learn maps multibeam nets widgets plot workflow simulate"
_OPENING = """# API reference

`docs/build_api.py` makes this page from the docstrings. For a name's parameters, units and example,
type it with a `?` in a notebook, or build the whole reference as HTML:

```sh
uv run --with pdoc pdoc sonarlab --docformat numpy -o api/
```
"""


def _signature(thing: Any) -> str:
    if isinstance(thing, property) or thing is sl.Recipe:
        return ""
    parameters = inspect.signature(thing).parameters
    bare = [each.replace(annotation=each.empty) for each in parameters.values()]
    text = str(inspect.Signature(bare[int("self" in parameters) :]))
    return re.sub(r"<function .*? at 0x\w+>", "...", text)


def _summary(thing: Any) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0].replace("``", "`")


def _entry(name: str, thing: Any) -> Iterator[str]:
    yield f"- **{name}**`{_signature(thing) or '(...)'}`: {_summary(thing)}"
    members = dict(vars(thing)) if inspect.isclass(thing) else {}
    for own, member in ((vars(Settings) if thing is sl.Recipe else {}) | members).items():
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | property)
        if is_method and not own.startswith(("_", "set_")):
            yield f"  - `.{own}{_signature(getattr(thing, own))}`: {_summary(getattr(thing, own))}"


def page() -> str:
    """Give the whole page."""
    lines = [_OPENING, "## sl", "", "`open_survey` and `open_cube` are those of `sl.io`.", ""]
    lines += _entry("Recipe", sl.Recipe)
    for name in PACKAGES.split():
        package = getattr(sl, name)
        lines += ["", f"## sl.{name}", "", _summary(package), ""]
        for each in sorted(package.__all__, key=str.lower):
            lines += _entry(each, thing) if callable(thing := getattr(package, each)) else ()
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
