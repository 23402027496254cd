"""Saving a result: the record of how it was made, and writing its file safely."""

import os
import platform
import shutil
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from secrets import token_hex
from typing import Any

import gpufs

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "highspy", "pandas")


def provenance(
    options: dict[str, Any], file: str | None = None, command: str | None = None
) -> dict[str, Any]:
    """Return the record of how a result was made, with which its page and its JSON end."""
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


def write_atomically(path: Path, text: str) -> None:
    """Write the whole text to a file, or else leave the file as it was."""
    data = text.encode(errors="backslashreplace")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(data)
        return
    final = path.resolve()
    partial = final.with_name(f".gpufs-{token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if final.exists():
            shutil.copymode(final, partial)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)
