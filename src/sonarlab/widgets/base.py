"""What makes the widgets one family: their recipe, their layout, and their picture in a report."""

import html
import pprint
from pathlib import Path
from typing import Any

import holoviews as hv
import ipywidgets as w
from IPython.display import display

from ..model.files import PathLike
from ..recipe import Recipe
from .parts import button, guarded, row


class Widget:
    """Controls, a line of status, and then plots. `recipe` and `code` bring back what it shows."""

    _recipe: Recipe
    _file: Path | None = None
    origin = ""
    """Where its settings came from, in a sentence."""

    @property
    def recipe(self) -> Recipe:
        """The settings on screen, for ``sonarlab run --recipe`` or another widget."""
        return self._recipe

    @property
    def code(self) -> str:
        """Python that brings back what is on screen, to paste into a cell."""
        settings = self.recipe.model_dump(exclude_defaults=True)
        return (
            f"recipe = sl.Recipe.of({pprint.pformat(settings, compact=True, sort_dicts=False)})\n"
            f"widget = sl.widgets.{type(self).__name__}({self._arguments()}, recipe=recipe)\n"
            "widget"
        )

    def save(self, path: PathLike | None = None, *, overwrite: bool = False) -> Path:
        """Write `recipe` to the widget's own file, or to another, and give the path."""
        target = Path(path or self._file or "recipe.toml")
        self.recipe.write(target, overwrite=overwrite or target == self._file)
        self._file = target
        return target

    def _start_from(self, recipe: Any) -> Recipe:
        """Take a recipe, or the name of its file, which `save` makes if it is not there yet."""
        if self.origin:  # A subclass has been here first.
            return Recipe.of(recipe)
        self.origin = "The settings are those given in the notebook."
        if recipe is None:
            self.origin = "These are the default settings, as no recipe was given."
        elif isinstance(recipe, str | Path):
            self._file = Path(recipe).expanduser()
            self.origin = f"The settings are those saved in {recipe}."
            if not self._file.exists():
                self.origin = f"These are the default settings: {recipe} has not been saved."
                recipe = None
        return Recipe.of(recipe)

    def _arguments(self) -> str:
        raise NotImplementedError

    def _rows(self) -> list[Any]:
        raise NotImplementedError

    def _plots(self) -> Any:
        raise NotImplementedError

    def parts(self) -> tuple[w.VBox, list[Any]]:
        """Give the controls and the plots, to lay out in another way."""
        return w.VBox(self._rows()), list(self._plots())

    def _ipython_display_(self) -> None:
        def save() -> None:
            said.value = html.escape(
                f"Saved. With recipe={str(self.save())!r}, these settings come back."
            )

        if not hv.extension._loaded:
            hv.extension("bokeh", inline=True, logo=False)
        (controls, plots), said = self.parts(), w.HTML(html.escape(self.origin))
        # As siblings: a plot inside an ipywidgets Output would hang a notebook that is executed.
        display(controls, *plots, row([button("Save settings", guarded(said, save)), said]))
