"""Memory budgets, the limits of a container or a job, and refusing work that cannot fit."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from gpufs._utils.errors import Option, OptionMessage
from gpufs._utils.options import bad_value, check_positive

_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_DEFAULT_BUDGET = 1 << 30

_n_sharers: ContextVar[int] = ContextVar("gpufs_n_sharers", default=1)

CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_MOUNT = Path("/sys/fs/cgroup")

_NO_CGROUP_LIMIT = 2**60  # version 1 writes a number above this, where version 2 writes "max"


class NotEnoughMemoryError(OptionMessage, MemoryError):
    """A job was refused before it began, because it would not fit."""


class Device(Protocol):
    """What a budget needs to know of a back end."""

    BATCH_BYTES: int

    def free_bytes(self) -> int: ...


def budget(memory_limit: Any, backend: Device) -> int:
    """Turn the `memory_limit` option into bytes: a number, text such as "2 GB", or None."""
    if memory_limit is None:
        whole = min(max(_DEFAULT_BUDGET, backend.BATCH_BYTES), backend.free_bytes() // 2)
    else:
        whole = parse_size("memory_limit", memory_limit)
    return whole // _n_sharers.get()


def check_limit(memory_limit: Any) -> None:
    """Validate the option `memory_limit`, without asking what is free."""
    if memory_limit is not None:
        parse_size("memory_limit", memory_limit)


@contextmanager
def shared_among(n_workers: int) -> Iterator[None]:
    """Give the calling thread one worker's share of every budget, inside a `with` block."""
    token = _n_sharers.set(_n_sharers.get() * n_workers)
    try:
        yield
    finally:
        _n_sharers.reset(token)


def parse_size(name: str, size: Any) -> int:
    """Return the bytes that the option `name` gives, as a number or as text such as "2 GB"."""
    if isinstance(size, str):
        match = _SIZE.fullmatch(size)
        if not match:
            raise bad_value(name, "bytes or text such as '500 MB'", size)
        number, prefix, binary = match.groups()
        base = 1024 if binary else 1000
        power = _POWERS[prefix.lower()] if prefix else 0
        size = float(number) * base**power
    return int(check_positive(name, size))


def require(n_bytes: int, free_bytes: int, what: str, *remedy: str | Option) -> None:
    """Raise MemoryError if `what` does not fit, with a remedy that may name options."""
    if n_bytes > free_bytes:
        needed, free = _format_bytes(n_bytes), _format_bytes(free_bytes)
        raise NotEnoughMemoryError(f"{what} needs {needed}, but only {free} is free. ", *remedy)


def _format_bytes(n_bytes: int) -> str:
    if n_bytes >= 1e9:
        return f"{n_bytes / 1e9:,.1f} GB"
    return f"{n_bytes / 1e6:,.1f} MB"


@dataclass(frozen=True)
class _CgroupLayout:
    """Where one version of cgroups keeps its figures."""

    folder: str
    limit: str
    usage: str
    reclaimable: tuple[str, ...]  # the entries of memory.stat that count cached files


_CGROUP_V1 = _CgroupLayout(
    folder="memory",
    limit="memory.limit_in_bytes",
    usage="memory.usage_in_bytes",
    reclaimable=("total_active_file", "total_inactive_file"),
)
_CGROUP_V2 = _CgroupLayout(
    folder="",
    limit="memory.max",
    usage="memory.current",
    reclaimable=("active_file", "inactive_file"),
)


def cgroup_headrooms() -> Iterator[int]:
    """Yield the bytes left under each limit that Linux cgroups put on this process.

    psutil reports the whole machine. The limit of a container or a Slurm job is on the process's
    own cgroup or on an ancestor, and every process in that cgroup counts against it.
    """
    for folder, layout in _cgroups():
        limit = _text_or_empty(folder / layout.limit)
        if not limit.isdigit() or int(limit) > _NO_CGROUP_LIMIT:
            continue
        usage = int(_text_or_empty(folder / layout.usage) or 0)
        statistics = dict(
            line.split() for line in _text_or_empty(folder / "memory.stat").splitlines()
        )
        reclaimable = sum(int(statistics.get(name, 0)) for name in layout.reclaimable)
        yield max(int(limit) - usage + reclaimable, 0)


def _cgroups() -> Iterator[tuple[Path, _CgroupLayout]]:
    """Yield the folder of this process's memory cgroup, and that of each ancestor."""
    for line in _text_or_empty(CGROUP_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "":
            layout = _CGROUP_V2
        elif "memory" in controllers.split(","):
            layout = _CGROUP_V1
        else:
            continue
        own = PurePosixPath(path.lstrip("/"))
        for cgroup in (own, *own.parents):
            yield CGROUP_MOUNT / layout.folder / cgroup, layout


def _text_or_empty(path: Path) -> str:
    """Return a file's text, or "". A container hides some cgroups, and only Linux has any."""
    try:
        return path.read_text(errors="surrogateescape").strip()
    except OSError:
        return ""
