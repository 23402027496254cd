"""Importing what only an extra installs."""

from importlib import import_module
from typing import Any


def optional(module: str, purpose: str, extra: str) -> Any:
    """Import a module, or raise an ImportError that names the extra which `purpose` needs."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}, which is gpufs's `{extra}` extra: pip install {package}"
        ) from None
