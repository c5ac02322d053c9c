"""Finding files, on disk or at a URL, and reading stretches of their bytes."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem

from ..model.errors import InputError
from ..model.files import PathLike
from .retrying import ServerError, retrying

LOG = re.compile(r"\.(sl[23g]|dat)$", re.IGNORECASE)
_RAW = re.compile(r"\.(raw|\d\d[a-z])$", re.IGNORECASE)
_CALIBRATED = re.compile(r"\.(nc|nc4|zarr)/?$", re.IGNORECASE)
_EXCHANGED = re.compile(r"(\.hac|[._]sv([._][^/]*)?\.csv)$", re.IGNORECASE)
_HIDDEN = re.compile(r"/\.[^/]*$")
_ZARR_MARKS = ("zarr.json", ".zgroup", "unfinished.json")
RUN_MANIFEST = ".sonarlab-run.json"
_DEEPEST = 20  # Folders.
_STAMPS = ("size", "mtime", "created", "ETag", "LastModified", "Last-Modified")
_PAGE = 256 * 1024


@dataclass(frozen=True)
class File:
    """A file or a Zarr folder, as it was when it was found."""

    fs: fsspec.AbstractFileSystem
    path: str
    size: int
    stamp: str
    is_zarr: bool = False

    @classmethod
    def at(cls, fs: fsspec.AbstractFileSystem, path: str) -> Self:
        """Look a file up."""
        try:
            info = fs.info(path)
        except OSError as error:
            if isinstance(error.__cause__, ServerError):  # fsspec takes it for a missing file.
                raise error.__cause__ from None
            # A broken link, say. It reads as empty, and is left out by name.
            return cls(fs, path, 0, "")
        return cls(fs, path, info["size"] or 0, repr([info.get(name) for name in _STAMPS]))

    @property
    def is_local(self) -> bool:
        """Say whether the file is on a disk of this machine."""
        return isinstance(self.fs, LocalFileSystem)

    @property
    def url(self) -> str:
        """Give the path, with its protocol if it is remote."""
        return self.path if self.is_local else str(self.fs.unstrip_protocol(self.path))

    def __str__(self) -> str:
        return public(self.url)

    def identity(self) -> tuple[str, str, bytes]:
        """Give what changes when the file does. Some servers send no time, hence the tail."""
        return self.url, self.stamp, self.read(max(0, self.size - 4096), self.size).tobytes()

    def read(self, start: int, stop: int) -> np.ndarray:
        """Give bytes as read-only uint8, mapped rather than copied if they are local."""
        stop = min(stop, self.size)
        if stop <= start:
            return np.frombuffer(b"", np.uint8)
        if self.is_local:
            if self.fs.size(self.path) < stop:
                raise self.changed()
            return np.asarray(np.memmap(self.path, np.uint8, "r", start, stop - start))
        # Channels lie interleaved, so whole pages let their tasks share one download.
        low, high = start - start % _PAGE, min(stop + -stop % _PAGE, self.size)
        return _download(self, low, high)[start - low : stop - low]

    def changed(self) -> InputError:
        """Give the error for a file that is no longer what was indexed."""
        return InputError(f"{self} has changed since it was opened. Open the survey again.")


@functools.lru_cache(maxsize=4)
def _download(file: File, start: int, stop: int) -> np.ndarray:
    data = file.fs.cat_file(file.path, start=start, end=stop)
    if len(data) == file.size > stop - start:  # The server ignores range requests.
        data = data[start:stop]
    if len(data) != stop - start:
        raise file.changed()
    return np.frombuffer(data, np.uint8)


def public(url: str) -> str:
    """Drop any password or signed query from a URL that will be shown or saved."""
    if "://" not in url:
        return url
    return re.sub(r"://[^/@]*@", "://", re.sub(r"\?.*=.*", "", url))


def _is_zarr(fs: fsspec.AbstractFileSystem, path: str) -> bool:
    if "?" in path and not isinstance(fs, LocalFileSystem):
        return False
    marks = (f"{path.rstrip('/')}/{mark}" for mark in _ZARR_MARKS)
    return path.rstrip("/").lower().endswith(".zarr") or any(map(fs.isfile, marks))


def _visible(paths: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    return sorted(p for p in paths if pattern.search(p) and not _HIDDEN.search(p))


def _under(fs: fsspec.AbstractFileSystem, folder: str, depth: int = _DEEPEST) -> list[str]:
    """List what lies under a folder, but not inside a store, a hidden folder or a run's output."""
    entries = fs.ls(folder, detail=True)
    paths = [entry["name"].rstrip("/") for entry in entries]
    names = {path.rpartition("/")[2] for path in paths}
    if depth < _DEEPEST and names & {*_ZARR_MARKS, RUN_MANIFEST}:
        return []
    found = list(paths)
    for entry, path in zip(entries, paths, strict=True):
        is_folder = entry["type"] == "directory" and path.startswith(f"{folder.rstrip('/')}/")
        if is_folder and not (_HIDDEN.search(path) or _CALIBRATED.search(path)):
            if not depth:
                raise InputError(f"{public(path)} lies over {_DEEPEST} folders deep. Move it up.")
            found += _under(fs, entry["name"], depth - 1)
    return found


def _in_folder(fs: fsspec.AbstractFileSystem, folder: str) -> list[str]:
    """Give every recording under a folder, of the first kind that lies in it, or else under it."""
    everything = _under(fs, folder)
    depth = folder.rstrip("/").count("/") + 1
    own = [path for path in everything if path.count("/") == depth]
    choices = [(own, _RAW), (own, _CALIBRATED)]
    choices += [(everything, kind) for kind in (_RAW, LOG, _CALIBRATED, _EXCHANGED)]
    for paths, kind in choices:
        if _visible(paths, kind):
            return _visible(everything, kind)
    return []


def holds_echograms(folder: PathLike) -> bool:
    """Say whether a local folder has files for `open_survey`."""
    return bool(_in_folder(*locate(folder, None)))


def _expand(fs: fsspec.AbstractFileSystem, path: str) -> list[str]:
    shown = public(path)
    if not fs.exists(path):
        matches = sorted(fs.glob(path)) if glob.has_magic(path) else []
        if not matches:
            raise FileNotFoundError(f"{shown} does not exist. Check the path and its spelling.")
        return _visible(matches, _RAW) or _visible(matches, _CALIBRATED) or matches
    # Asked whether a file is a folder, a web server would send all of it.
    if (_RAW.search(path.partition("?")[0]) and fs.isfile(path)) or _CALIBRATED.search(path):
        return [path]
    if _is_zarr(fs, path) or not fs.isdir(path):
        return [path]
    if found := _in_folder(fs, path):
        return found
    raise InputError(
        f"{shown} holds no sonar files (.raw, .01A, .hac, .sv.csv, .nc, .zarr, .sl2, .sl3, .slg "
        "or .DAT). "
        "Name the folder that has them, or the files themselves."
    )


def locate(source: PathLike, storage_options: Mapping[str, Any] | None) -> tuple[Any, str]:
    """Give the file system of a path or URL, and the path within it."""
    if "://" in (text := os.fspath(source)):
        options = dict(storage_options or {})
        if text.startswith(("http://", "https://")):  # S3's client retries by itself.
            options["client_kwargs"] = {"middlewares": (retrying,)} | options.get(
                "client_kwargs", {}
            )
        try:
            return fsspec.url_to_fs(text, **options)
        except (ValueError, ImportError) as error:
            raise InputError(f"{public(text)} cannot be reached: {error}. Check the URL.") from None
    return LocalFileSystem(), LocalFileSystem._strip_protocol(text)


def find_files(source: PathLike, storage_options: Mapping[str, Any] | None = None) -> list[File]:
    """List what a path, folder, glob or URL stands for."""
    fs, path = locate(source, storage_options)
    fs.invalidate_cache()
    return [
        File(fs, found.rstrip("/"), 0, "", is_zarr=True)
        if not _RAW.search(found) and _is_zarr(fs, found)
        else File.at(fs, found)
        for found in _expand(fs, path)
    ]
