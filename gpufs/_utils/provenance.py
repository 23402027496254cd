"""The record of how a result was made, which its page and its JSON end with."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import gpufs

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "highspy", "pandas")


def provenance(
    options: dict[str, Any], file: str | None = None, command: str | None = None
) -> dict[str, Any]:
    versions = {"gpufs": gpufs.__version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):  # a method may not need them all
            versions[name] = version(name)
    return {
        "file": file,
        "command": command,
        "options": options,
        "backend": gpufs.get_backend(),
        "versions": versions,
    }
