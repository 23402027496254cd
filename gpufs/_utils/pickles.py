"""Keeping one release's pickles readable in the next."""

import dataclasses
import inspect
from typing import Any

import gpufs
from gpufs._utils.warnings import warn

_VERSION_KEY = "_gpufs_version"
_VERSION_IF_UNRECORDED = "0.1.0"


class Versioned:
    """Records gpufs's version in a pickle. On loading, any newer option gets its default.

    It must come first among a class's bases. An option must be kept under its own name.
    """

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {**state, _VERSION_KEY: gpufs.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _defaults(type(self)) | state
        version = state.pop(_VERSION_KEY, _VERSION_IF_UNRECORDED)
        if _release(version) > _release(gpufs.__version__):
            warn(
                f"This {type(self).__name__} was stored by gpufs {version}, and may have options "
                f"that version {gpufs.__version__} ignores. Upgrade gpufs."
            )
        if hasattr(super(), "__setstate__"):
            super().__setstate__(state)  # type: ignore[misc]
        else:
            vars(self).update(state)  # this works for a frozen dataclass too


def _defaults(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
    return defaults


def _release(version: str) -> list[int]:
    """Return a version's major and minor numbers. A patch release adds no option."""
    return [int(number) for number in version.split(".")[:2]]
