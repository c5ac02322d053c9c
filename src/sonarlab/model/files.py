"""Writing files safely, and where sonarlab keeps what it can make again."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

type PathLike = str | os.PathLike[str]


def cache_folder(name: str) -> Path:
    """Give a folder under ``SONARLAB_CACHE``, or else under the user's cache."""
    return Path(os.environ.get("SONARLAB_CACHE") or platformdirs.user_cache_dir("sonarlab")) / name


@contextlib.contextmanager
def atomic(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a scratch path to write, and move it to `path` only if the writing ends well."""
    path = Path(path).expanduser()
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists. Choose another name, or overwrite=True.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".sonarlab-") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        draft.replace(path)
