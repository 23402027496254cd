"""Keeping pickles open from one release to the next."""

import dataclasses
import inspect
from typing import Any

import gpufs
from gpufs._utils.warnings import warn

_VERSION_KEY = "_gpufs_version"
_BEFORE_IT_WAS_RECORDED = "0.1.0"


class Versioned:
    """Records the version of gpufs in a pickle, and gives options added since their defaults.

    It must come first among a class's bases. An option must be kept under its own name.
    """

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {**state, _VERSION_KEY: gpufs.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _defaults(type(self)) | state
        version = state.pop(_VERSION_KEY, _BEFORE_IT_WAS_RECORDED)
        if _release(version) > _release(gpufs.__version__):
            warn(
                f"This {type(self).__name__} was stored by gpufs {version}, and may have options "
                f"that version {gpufs.__version__} ignores. Upgrade gpufs."
            )
        if hasattr(super(), "__setstate__"):
            super().__setstate__(state)  # type: ignore[misc]
        else:
            vars(self).update(state)  # which a frozen dataclass allows too


def _defaults(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if field.default_factory is not dataclasses.MISSING:
                defaults[field.name] = field.default_factory()
    return defaults


def _release(version: str) -> list[int]:
    """Return the major and the minor number, since a patch adds no option."""
    return [int(number) for number in version.split(".")[:2]]
