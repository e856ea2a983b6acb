"""How much memory this process may use."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil


def usable_memory(root: Path = Path("/")) -> int:
    """The bytes of the machine's memory, or the limit of a container or batch job where that is lower.

    Args:
        root: where Linux's ``proc`` and ``sys`` folders are.
    """
    limits = [int(text) for file in _limit_files(root) if (text := _text_of(file)).isdigit()]  # no limit is "max"
    return min([psutil.virtual_memory().total, *limits])


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of the process's control group and of each group above it, in versions 1 and 2 of the interface."""
    for line in _text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path).relative_to("/")
        for level in (group, *group.parents):
            if not controllers:
                yield root / "sys/fs/cgroup" / level / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / level / "memory.limit_in_bytes"


def _text_of(file: Path) -> str:
    """Empty for a file that is not there: other systems have none, and a container sees only its own group."""
    try:
        return file.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
