"""Importing what only an extra installs, and recognising its objects."""

import sys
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


def is_instance(X: Any, library: str, *class_names: str) -> bool:
    """Tell whether X is of one of a library's classes, without importing that library.

    If X is such an object, the library has already been imported.
    """
    module = sys.modules.get(library)
    return module is not None and any(isinstance(X, getattr(module, name)) for name in class_names)
