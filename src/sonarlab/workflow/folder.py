"""The output folder, which never loses work that is in it."""

import contextlib
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..io import read_outline, write_outline
from ..io.sources import RUN_MANIFEST
from ..model.files import atomic
from ..recipe import FILES, Recipe

_LITTER = (".sonarlab-", ".DS_Store", ".ipynb_checkpoints", "Thumbs.db")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def with_copies(recipe: Recipe, folder: Path) -> Recipe:
    """Copy the files that a recipe names into a folder, and give it naming the copies."""
    for key, file in recipe.files().items():
        if key == ("maps", "outline"):  # A shapefile is several files.
            write_outline(read_outline(file), folder / FILES[key])
        else:
            shutil.copyfile(file, folder / FILES[key])
    return recipe.with_files({key: FILES[key] for key in recipe.files()})


class Folder:
    """A folder that is empty, or holds only the untouched output of the same job."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        if path.exists() and not path.is_dir():
            raise FileExistsError(f"{path} is a file. Give a new or empty folder for the output.")
        self.saved: dict[str, Any] = {"job": None, "files": {}}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self.saved |= json.loads((path / RUN_MANIFEST).read_text())
        self.present = [p for p in sorted(path.glob("*")) if not p.name.startswith(_LITTER)]
        for other in () if overwrite else self.present:
            if (
                other.is_dir()
                or other.name not in self.files
                or self.files[other.name] != _digest(other)
            ):
                self._refuse(f"other work ({other.name})")

    @property
    def files(self) -> dict[str, str]:
        """Give the digest of each file that a run wrote."""
        return self.saved["files"]

    def _refuse(self, what: str) -> None:
        raise FileExistsError(
            f"{self.path} holds {what}. Give a new or empty folder, or ask to overwrite "
            "(--overwrite), which replaces only the files that a run writes."
        )

    def claim(self, job: str) -> None:
        """Refuse to replace the results of other inputs or settings."""
        job = hashlib.sha256(job.encode()).hexdigest()
        if self.present and self.saved["job"] != job and not self.overwrite:
            self._refuse("the results of other recordings or settings")
        self.saved["job"] = job
        self.path.mkdir(parents=True, exist_ok=True)

    @contextlib.contextmanager
    def adding(self) -> Iterator[Path]:
        """Give a scratch folder, and move its files in once all are written."""
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".sonarlab-") as scratch:
            yield Path(scratch)
            drafts = sorted(Path(scratch).iterdir())
            self.files.update({draft.name: _digest(draft) for draft in drafts})
            with atomic(self.path / RUN_MANIFEST, overwrite=True) as manifest:
                manifest.write_text(json.dumps(self.saved, indent=1))
            for draft in drafts:
                draft.replace(self.path / draft.name)
