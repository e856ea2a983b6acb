"""Writing files into a folder so that no failure, at any moment, costs what was there or what is finished."""

import os
import shutil
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import BinaryIO


class Folder:
    """Files go straight into ``path`` unless it holds some that match ``patterns``. Then they gather in a
    subfolder, and ``finish`` swaps them for the old ones, which it keeps under ``earlier/``.

    ``index`` is the file that speaks for the rest: it is the first to go and the last to arrive.
    """

    def __init__(self, path: Path, patterns: Iterable[str], index: str) -> None:
        self.path, self._patterns, self._index = path, list(patterns), index
        self.written: list[str] = []

    def _ours(self) -> list[Path]:
        found = {file for pattern in self._patterns for file in self.path.glob(pattern) if file.is_file()}
        return sorted(found, key=lambda file: file.name != self._index)

    @cached_property
    def current(self) -> Path:
        """Where files are going."""
        self.path.mkdir(parents=True, exist_ok=True)
        return _new_folder(self.path, "unfinished-", time.time()) if self._ours() else self.path

    def write(self, name: str, fill: Callable[[BinaryIO], object]) -> None:
        """The file appears whole or not at all."""
        partial = self.current / f".{name}.{os.getpid()}.part"
        try:
            with partial.open("wb") as stream:
                fill(stream)
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(self.current / name)
        finally:
            partial.unlink(missing_ok=True)
        if name not in self.written:
            self.written.append(name)

    def finish(self) -> Path | None:
        """Put the new files in place. Returns the folder that now has the earlier ones, if there were any."""
        if self.current == self.path:
            return None
        old = self._ours()
        archive = _new_folder(self.path / "earlier", "", old[0].stat().st_mtime) if old else None
        for file in old if archive else ():
            shutil.copy2(file, str(archive))
        for file in old:
            file.unlink()
        for name in sorted(self.written, key=lambda name: name == self._index):
            (self.current / name).replace(self.path / name)
        self.current.rmdir()
        self.current = self.path
        return archive


def _new_folder(parent: Path, prefix: str, moment: float) -> Path:
    stamp = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(moment))
    parent.mkdir(exist_ok=True)
    names = (parent / f"{prefix}{stamp}{f'-{number}' * (number > 1)}" for number in count(1))
    folder = next(name for name in names if not name.exists())
    folder.mkdir()
    return folder
