"""What every format's reader is asked for, and what it returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gpufs._utils.errors import Note, Option, OptionError
from gpufs._utils.names import find, listing
from gpufs.io.cells import MISSING_AMONG_NUMBERS
from gpufs.io.labels import LabelFile
from gpufs.io.names import LABEL_NAMES
from gpufs.io.source import SizeLimit

Text = TypeVar("Text", bound=str)

HEADER = "(header)"  # the name of the annotation, when a table's header holds the labels
EITHER_SIDE = Option("features_in", "rows|columns", in_python="features_in='rows' or 'columns'")


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """The user's options for one file. A reader adds to `notes` what it assumes or leaves out."""

    target: str | None = None  # a name in this file; None if the labels are elsewhere
    labels: LabelFile | None = None
    features_in: str | None = None
    ignore: Sequence[str] = ()
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    separator: str | None = None
    na: frozenset[str] = frozenset()
    id_column: str | None = None
    layer: str | None = None
    use_raw: bool = False
    lazy: bool = False
    keeps_unlabeled: bool = False
    limit: SizeLimit
    notes: list[str] = field(default_factory=list)

    @property
    def missing(self) -> frozenset[str]:
        """The words that stand for a missing value among numbers."""
        return MISSING_AMONG_NUMBERS | self.na

    def label_names(self) -> frozenset[str]:
        """Return the names, in lower case, of features that would give the labels away."""
        if self.labels is None:
            return LABEL_NAMES
        return LABEL_NAMES | self.labels.target_names()

    def expect_features_in(self, side: str, kind: str) -> None:
        """Raise if `features_in` contradicts the side on which a format has its features."""
        if self.features_in not in (None, side):
            fact = f"{kind} always has its features in {side}"
            raise OptionError(f"{fact}; drop ", Option("features_in"), ".")


@dataclass(frozen=True, kw_only=True)
class FileContents:
    """What a file holds, before labels are joined and samples and features are left out."""

    X: Any  # (samples, features), dense, sparse or lazy
    feature_names: Sequence[str]
    sample_ids: Sequence[str] | None = None
    annotations: dict[str, Sequence[str]] = field(default_factory=dict)  # a cell for each sample
    feature_annotations: dict[str, Sequence[str]] = field(default_factory=dict)
    target: str | None = None  # the annotation that holds the labels, if the reader knows it
    other_columns: Sequence[str] = ()  # the names of columns that are neither samples nor features
    has_header: bool = False  # whether the features are named by the header of a table
    places: Sequence[str] | None = None  # where each sample is, such as "line 7", for messages


def left_out(role: str | Option, names: Sequence[str], unit: str = "column") -> Note:
    """Return the note that some columns, or rows, are not features, and what they are instead."""
    parts = (f"Left out {len(names):,} ", unit, "(s) (", role, "): ")
    shown = listing(list(dict.fromkeys(names)))
    return Note(*parts, f"{shown}.", kind="left out", names=names, changes_answer=unit == "row")


def without_names(note: Text, names: Iterable[str | None]) -> Text | Note | None:
    """Return a note of `left_out` without these names, or None if it has no others.

    A note of another kind is returned as it is.
    """
    if not isinstance(note, Note) or note.kind != "left out":
        return note
    _, unit, _, role, *_ = note.parts
    used = {place for name in names for place in find(name, note.names)}
    others = [name for place, name in enumerate(note.names) if place not in used]
    return left_out(role, others, str(unit)) if others else None
