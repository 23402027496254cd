"""The memory that Linux control groups leave to this process.

psutil reports the whole machine. The limit of a container or a Slurm job is on the process's own
cgroup or on an ancestor, and every process in that cgroup counts against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")

_NO_LIMIT = 2**60  # version 1 writes a number above this, where version 2 writes "max"


@dataclass(frozen=True)
class _Layout:
    """Where one version of cgroups keeps its figures."""

    folder: str
    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # the entries of memory.stat that count cached files


_VERSION_1 = _Layout(
    folder="memory",
    limit="memory.limit_in_bytes",
    usage="memory.usage_in_bytes",
    reclaimable=("total_active_file", "total_inactive_file"),
)
_VERSION_2 = _Layout(
    folder="",
    limit="memory.max",
    usage="memory.current",
    reclaimable=("active_file", "inactive_file"),
)


def headrooms() -> Iterator[int]:
    """Yield the bytes that are left under each limit on this process."""
    for folder, layout in _cgroups():
        limit = _read(folder / layout.limit)
        if not limit.isdigit() or int(limit) > _NO_LIMIT:
            continue
        usage = int(_read(folder / layout.usage) or 0)
        statistics = dict(line.split() for line in _read(folder / "memory.stat").splitlines())
        reclaimable = sum(int(statistics.get(name, 0)) for name in layout.reclaimable)
        yield max(int(limit) - usage + reclaimable, 0)


def _cgroups() -> Iterator[tuple[Path, _Layout]]:
    """Yield the folder of this process's memory cgroup, and that of each ancestor."""
    for line in _read(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "":
            layout = _VERSION_2
        elif "memory" in controllers.split(","):
            layout = _VERSION_1
        else:
            continue
        own = PurePosixPath(path.lstrip("/"))
        for cgroup in (own, *own.parents):
            yield MOUNT / layout.folder / cgroup, layout


def _read(path: Path) -> str:
    """Return a file's text, or none: a container hides some cgroups, and only Linux has any."""
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""
