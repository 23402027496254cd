"""The choice of back end. Nothing numerical is imported until one is first used."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gpufs._utils.warnings import warn

if TYPE_CHECKING:
    from gpufs.backends.interface import Backend

NAMES = ("cupy", "numba", "numpy")  # in order of preference
_REMEDIES = {
    "cupy": "It needs an NVIDIA GPU, its driver, and gpufs's `cuda12` or `cuda13` extra.",
    "numba": "Reinstall Numba.",
    "numpy": "Reinstall NumPy.",
}


class BackendError(RuntimeError):
    """The back end that was asked for cannot run here."""


@dataclass(frozen=True)
class Choice:
    """A back end's name, and why it is the one in use."""

    name: str
    reason: str


_FROM_ENVIRONMENT = os.environ.get("GPUFS_BACKEND", "").strip().lower() or "auto"
_process_choice: Choice | None = None
_local_choice: ContextVar[Choice | None] = ContextVar("gpufs_backend", default=None)


def get_backend() -> str:
    """Return the name of the back end in use: "cupy", "numba" or "numpy".

    Examples
    --------
    >>> import gpufs
    >>> gpufs.get_backend() in ("cupy", "numba", "numpy")
    True
    """
    return current_choice().name


def set_backend(name: str) -> None:
    """Use "cupy", "numba", "numpy" or "auto" from now on, in every thread.

    A named back end that cannot run raises RuntimeError; only "auto" falls back.

    Examples
    --------
    >>> import gpufs
    >>> before = gpufs.get_backend()
    >>> gpufs.set_backend("numpy")
    >>> gpufs.get_backend()
    'numpy'
    >>> gpufs.set_backend(before)
    """
    global _process_choice
    _process_choice = _choose(name, "set_backend")


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Use a back end inside a `with` block, in the calling thread only.

    Examples
    --------
    >>> import gpufs
    >>> with gpufs.use_backend("numpy"):
    ...     gpufs.get_backend()
    'numpy'
    """
    token = _local_choice.set(_choose(name, "use_backend"))
    try:
        yield
    finally:
        _local_choice.reset(token)


def current_choice() -> Choice:
    """Return this thread's choice, or else that of the process, which is made at first use."""
    global _process_choice
    if local := _local_choice.get():
        return local
    if _process_choice is None:
        _process_choice = _choose(_FROM_ENVIRONMENT, "GPUFS_BACKEND")
    return _process_choice


def current() -> Backend:
    """Return the module that implements the back end in use."""
    return _load(get_backend())


def numpy_backend() -> Backend:
    """Return the NumPy back end, for work that belongs on the host whatever is in use."""
    return _load("numpy")


@cache
def obstacle(name: str) -> str | None:
    """Say why a back end cannot run here, or return None if it can."""
    if find_spec(name) is None:
        return f"{name} is not installed"
    try:
        _load(name).probe()
    except Exception as error:  # a broken driver, compiler or import can raise anything
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    return None


def _load(name: str) -> Backend:
    return import_module(f"gpufs.backends.{name}")


def _choose(name: str, source: str) -> Choice:
    if name == "auto":
        return _first_usable()
    if name not in NAMES:
        raise ValueError(f"{source} takes auto, {', '.join(NAMES)}; got {name!r}.")
    if why := obstacle(name):
        raise BackendError(
            f"{source} asks for the {name} back end, which cannot run ({why}). "
            f"{_REMEDIES[name]} Or choose auto."
        )
    return Choice(name, f"{source} asks for it")


def _first_usable() -> Choice:
    reason = f"auto takes the first of {', '.join(NAMES)} that can run"
    for name in NAMES[:-1]:
        why = obstacle(name)
        if why is None:
            return Choice(name, reason)
        if find_spec(name) is not None:
            warn(
                f"gpufs is not using {name}, which is installed but cannot run ({why}). "
                "Name a back end in GPUFS_BACKEND to silence this.",
                RuntimeWarning,
            )
    return Choice(NAMES[-1], reason)
