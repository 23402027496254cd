"""What every reader is asked for, and what it returns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpufs.io.labels import LabelFile

HEADER = "(header)"  # the name of the field, when a table's header holds the labels


@dataclass(frozen=True)
class Request:
    """The user's options. A reader adds to `notes` whatever it assumes or leaves out."""

    target: str | None  # a name in this file; None if the labels are elsewhere
    labels: LabelFile | None
    features_in: str | None
    ignore: set[str]  # a reader may deal with some names itself, and remove them
    header: bool | None
    sheet: str | None
    decimal: str | None
    max_bytes: int
    notes: list[str]

    def expect_features_in(self, side: str, kind: str) -> None:
        if self.features_in not in (None, side):
            raise ValueError(f"{kind} always has its features in {side}; drop --features-in.")


@dataclass(frozen=True)
class Contents:
    X: Any  # (samples, features), dense or sparse
    feature_names: Sequence[str]
    sample_ids: Sequence[str] | None = None
    fields: dict[str, Sequence[str]] = field(default_factory=dict)  # possible targets
    default_target: str | None = None
    places: Sequence[str] | None = None  # of each sample in the file, for messages


def distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats of a name: "a", "a (2)", "a (3)"."""
    names = list(names)
    taken, seen = set(names), Counter[str]()
    if len(taken) < len(names):
        for k, name in enumerate(names):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name} ({seen[name]})" in taken:
                    seen[name] += 1
                names[k] = f"{name} ({seen[name]})"
                taken.add(names[k])
    return names
