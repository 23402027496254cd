"""What every format's reader is asked for, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gpufs.io.cells import MISSING_AMONG_NUMBERS
from gpufs.io.labels import LabelFile
from gpufs.io.limits import Limit
from gpufs.io.names import LABEL_NAMES

HEADER = "(header)"  # the name of the annotation, when a table's header holds the labels


@dataclass(frozen=True, kw_only=True)
class Request:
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
    keeps_unlabeled: bool = False
    limit: Limit
    notes: list[str]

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
        if self.features_in not in (None, side):
            raise ValueError(f"{kind} always has its features in {side}; drop --features-in.")


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What a file holds, before labels are joined and samples and features are left out."""

    X: Any  # (samples, features), dense or sparse
    feature_names: Sequence[str]
    sample_ids: Sequence[str] | None = None
    annotations: dict[str, Sequence[str]] = field(default_factory=dict)  # a cell for each sample
    feature_annotations: dict[str, Sequence[str]] = field(default_factory=dict)
    target: str | None = None  # the annotation that holds the labels, if the reader knows it
    other_columns: Sequence[str] = ()  # the names of columns that are neither samples nor features
    has_header: bool = False  # whether the features are named by the header of a table
    places: Sequence[str] | None = None  # of each sample in the file, for messages
