"""Writing files into a folder so that no failure, at any moment, costs what was there or what is finished."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

_PATIENCE = 10.0  # seconds: ample for another run's swap of files, and no wait for a whole run


class Folder:
    """Files go straight into ``path`` unless it holds some that match ``patterns``. Then they gather in a
    subfolder, and ``finish`` swaps them for the old ones, which it keeps under ``earlier/``.

    Only the holder of a lock changes ``path`` itself, so runs at once never mix. The lock dies with its process.

    ``index`` is the file that speaks for the rest: it is the first to go and the last to arrive.
    """

    def __init__(self, path: Path, patterns: Iterable[str], index: str) -> None:
        self.path, self._patterns, self._index = path, list(patterns), index
        self.written: list[str] = []
        self._lock = FileLock(path / ".lock")

    def _ours(self) -> list[Path]:
        found = {file for pattern in self._patterns for file in self.path.glob(pattern) if file.is_file()}
        return sorted(found, key=lambda file: file.name != self._index)

    @cached_property
    def current(self) -> Path:
        """Where files are going."""
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path if self._claim_empty() else _new_folder(self.path, "unfinished-", time.time())

    def _claim_empty(self) -> bool:
        """Take the lock, if the folder has no results and no other run is about to write some."""
        if self._ours():
            return False
        with suppress(Timeout):
            self._lock.acquire(blocking=False)
        if self._ours():  # another run came and went since the first look
            self.release()
        return self._lock.is_locked

    def release(self) -> None:
        """Let other runs change the folder."""
        self._lock.release(force=True)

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
        try:
            if self.current == self.path:
                return None
            self._lock.acquire(timeout=_PATIENCE)
            return self._swap()
        except Timeout:
            raise OSError(errno.EBUSY, "another run is still writing to it", str(self.path)) from None
        finally:
            self.release()

    def _swap(self) -> Path | None:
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
    for number in count(1):
        folder = parent / f"{prefix}{stamp}{f'-{number}' * (number > 1)}"
        with suppress(FileExistsError):  # of two runs that try one name, mkdir gives it to one
            folder.mkdir()
            break
    return folder
