"""The steps that follow every format's reader: finding ids, labels and what to leave out."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any, Literal

import numpy as np
from scipy import sparse

from gpufs._utils.errors import Note, Option, OptionError, parts_of
from gpufs._utils.names import find, listing, unnumbered
from gpufs._utils.warnings import warn
from gpufs.inputs.counts import column_totals
from gpufs.inputs.lazy import LazyMatrix
from gpufs.inputs.matrix import find_value
from gpufs.io.annotations import find_missing, parse_annotation, parse_labels
from gpufs.io.arrays import flatten, stored_values, value_range
from gpufs.io.cells import MISSING, as_text, is_number, value_of
from gpufs.io.contents import HEADER, FileContents, ReadRequest
from gpufs.io.labels import TARGET, LabelFile
from gpufs.io.names import (
    TOTAL_NAMES,
    find_counter_totals,
    is_explicit_id_name,
    mostly_distinct,
    number_repeats,
    plink_id,
)

_MOST_TARGETS_SHOWN = 30
_ROUNDING = 0.01  # the relative error in a total of rounded numbers


class DatasetBuilder:
    """Turns a file's contents into the parts of a `Dataset`.

    The constructor finds the ids and the labels, and decides which samples and features to keep.
    Each public method then returns one part, and may add to the request's notes.
    """

    def __init__(
        self,
        name: str,
        contents: FileContents,
        request: ReadRequest,
        unlabeled: Literal["refuse", "drop", "keep"],
    ) -> None:
        self._name = name
        self._contents = contents
        self._request = request
        self._notes = request.notes
        self._annotations = dict(contents.annotations)
        if contents.X.dtype.kind not in "biuf" or 0 in contents.X.shape:
            raise ValueError(f"{name}: it has no numbers to select from.")
        self._keeps_sample = np.ones(contents.X.shape[0], bool)
        self._keeps_feature = np.ones(contents.X.shape[1], bool)

        self._ids = self._find_ids()
        if request.labels:
            self._labels: Sequence[str] | None = self._join_labels(request.labels)
        else:
            self._labels = self._find_labels(contents.target or request.target)
        self._leave_out_by_name()
        self._leave_out_total()
        self._leave_out_ignored()
        if self._labels is not None:
            self._settle_unlabeled(self._labels, unlabeled)
        if not (self._keeps_sample.any() and self._keeps_feature.any()):
            reasons = [part for note in self._notes for part in (" ", *parts_of(note))]
            raise OptionError(f"{name}: nothing is left to select from.", *reasons)

    def matrix(self) -> Any:
        """Return X for the kept samples and features. Infinity is refused."""
        X = self._contents.X
        samples = np.flatnonzero(self._keeps_sample)
        features = np.flatnonzero(self._keeps_feature)
        if len(samples) < X.shape[0]:
            X = X[samples]
        if len(features) < X.shape[1]:
            X = X[:, features]
        X = self._with_na_missing(X)
        if X.dtype.kind == "f" and np.isinf(value_range(X)).any():
            place = find_value(X.tocsc() if sparse.issparse(X) else X, "isinf")
            assert place is not None
            feature = self._contents.feature_names[features[place[1]]]
            raise ValueError(
                f"{self._name}: sample {samples[place[0]] + 1} has infinity in the feature "
                f"{feature!r}."
            )
        return X

    def labels(self) -> np.ndarray | None:
        """Return y, with NaN or None for any kept sample that has no label."""
        if self._labels is None:
            return None
        cells = self._kept(self._labels)
        has_label = ~find_missing(cells, self._request.na)
        labels = parse_labels(list(compress(cells, has_label)), self._request)
        if has_label.all():
            return labels
        with_gaps = np.full(len(cells), np.nan if labels.dtype.kind in "iuf" else None)
        with_gaps[has_label] = labels
        return with_gaps

    def feature_names(self, number: bool) -> np.ndarray:
        """Return the kept features' names, with any repeats numbered if `number` is set.

        A feature without a name is called by its place, as in "feature 7".
        """
        given = self._contents.feature_names
        names = [name or f"feature {k + 1}" for k, name in enumerate(given)]
        if number:
            names = number_repeats(names)
        if changed := [new for new, old in zip(names, given, strict=True) if new != old]:
            self._notes.append(
                f"{len(changed):,} repeated or empty feature name(s) are numbered: "
                f"{listing(changed, 3)}."
            )
        return np.array(names, object)[self._keeps_feature]

    def sample_ids(self) -> np.ndarray | None:
        if self._ids is None:
            return None
        ids = self._kept(self._ids)
        if repeated := [sample for sample, count in Counter(ids).items() if count > 1]:
            self._notes.append(f"Some sample ids repeat: {listing(repeated)}.")
        return np.array(ids, object)

    def annotations(self) -> dict[str, np.ndarray]:
        return {
            name: parse_annotation(self._kept(cells), self._request.na)
            for name, cells in self._annotations.items()
        }

    def feature_annotations(self) -> dict[str, np.ndarray]:
        missing = MISSING | self._request.na
        annotations = {}
        for name, cells in self._contents.feature_annotations.items():
            texts = [None if cell in missing else cell for cell in cells]
            annotations[name] = np.array(texts, object)[self._keeps_feature]
        return annotations

    def _kept(self, cells: Sequence[str]) -> list[str]:
        return np.array(cells, object)[self._keeps_sample].tolist()

    def _find_ids(self) -> Sequence[str] | None:
        """Return the annotation that `id_column` or the label file points to, or the file's ids."""
        ids = self._contents.sample_ids
        wanted = self._request.id_column
        labels = self._request.labels
        names = list(self._annotations)
        if wanted:
            if found := find(wanted, names):
                return self._annotations[names[found[0]]]
            names = [*names, *self._contents.other_columns, *(labels.header if labels else [])]
            if not find(wanted, names):
                others = listing(list(dict.fromkeys(names))) or "it has none"
                fault = f" names {wanted!r}, which is not among its columns of ids or text: "
                raise OptionError(f"{self._name}: ", Option("id_column"), f"{fault}{others}.")
        if labels and not (ids and labels.share_known(ids) > 0):
            for name, cells in self._annotations.items():
                # Numbers, such as ages, can match by chance.
                are_words = not all(map(is_number, cells))
                if are_words and mostly_distinct(cells) and labels.knows(cells):
                    guess = f"The sample ids are {name!r}; else pass "
                    self._notes.append(Note(guess, Option("id_column"), ".", changes_answer=True))
                    return cells
        if ids is None and labels and labels.has_ids():  # even ids that recur rule out position
            named = [
                cells for name, cells in self._annotations.items() if is_explicit_id_name(name)
            ]
            return max(named, key=labels.share_known, default=None)
        return ids

    def _join_labels(self, label_file: LabelFile) -> Sequence[str]:
        """Return each sample's label, and add the label file's columns to the annotations."""
        own = self._find_labels(label_file.target) if label_file.lacks_target else None
        labels, annotations = label_file.join(self._ids, len(self._keeps_sample), self._notes)
        self._check_families(annotations, label_file.name)
        for name, cells in annotations.items():
            if list(self._annotations.setdefault(name, cells)) != cells:
                self._annotations[f"{name} ({label_file.name})"] = cells
        if own is None:
            return labels
        return [label if is_listed else "" for label, is_listed in zip(own, labels, strict=True)]

    def _check_families(self, joined: dict[str, Sequence[str]], file: str) -> None:
        """Warn of samples whose family differs between the two files. An FID of 0 is no family."""
        ours, theirs = (
            next((cells for name, cells in each.items() if plink_id(name) == "FID"), [])
            for each in (self._annotations, joined)
        )
        rows = zip(self._ids or [], ours, theirs, strict=False)
        if strays := [sample for sample, *families in rows if len({*families} - {"", "0"}) > 1]:
            warn(
                f"{len(strays):,} sample(s) have another FID in {file}, but are joined by their "
                f"IID: {listing(strays)}. Check that they are the same individuals."
            )

    def _find_labels(self, target: str | None) -> Sequence[str] | None:
        """Return the cells of the annotation or feature that `target` names, if it is given."""
        names = list(self._annotations)
        offer: list[str | Option] = ["Name a file of them with ", Option("labels"), "."]
        if label_file := self._request.labels:
            columns = listing([*dict.fromkeys(label_file.header + names)], _MOST_TARGETS_SHOWN)
            offer = [f"Nor has {label_file.name}. ", TARGET, f" may be {columns}."]
        elif names:
            offer = [TARGET, f" may be {listing(names, _MOST_TARGETS_SHOWN)}."]
        if target is None:
            if names:
                self._notes.append(Note(*offer, kind="no labels", names=names))
            return None

        plain_names = [unnumbered(name) for name in names]
        found = [names[k] for k in find(target, names) or find(target, plain_names)]
        if not found:
            found = self._move_to_annotations(find(target, self._contents.feature_names))
        if not found:
            raise OptionError(f"{self._name}: it has no labels named {target!r}. ", *offer)
        if len(found) > 1:
            problem = f"{self._name}: {target!r} could be {listing(found)}."
            raise OptionError(problem, " Say which with ", TARGET, ".")
        where = "in the header" if found[0] == HEADER else repr(found[0])
        if label_file:
            where += f" of {self._name}, since {label_file.name} has no such column"
        self._notes.append(Note(f"The labels are {where}.", changes_answer=bool(label_file)))
        return self._annotations[found[0]]

    def _move_to_annotations(self, features: Sequence[int]) -> list[str]:
        """Leave features out, and return the names of the annotations that they become."""
        features = [j for j in features if self._keeps_feature[j]]
        given = [self._contents.feature_names[j] for j in features]
        names = number_repeats([*self._annotations, *given])[len(self._annotations) :]
        for name, j in zip(names, features, strict=True):
            self._annotations[name] = self._cells(j)
            self._keeps_feature[j] = False
        return names

    def _leave_out_by_name(self) -> None:
        """Leave out the features that are named like labels, or like a read counter's totals."""
        names = self._contents.feature_names
        label_names = self._request.label_names()
        labels = [j for j, name in enumerate(names) if name.casefold() in label_names]
        labels = [j for j in labels if self._could_hold_labels(j)]
        reasons = {
            "a label, by its name": labels,
            "a read counter's total": find_counter_totals(names),
        }
        for reason, features in reasons.items():
            if moved := self._move_to_annotations(features):
                self._notes.append(
                    f"Left out {len(moved):,} feature(s) ({reason}): {listing(moved)}."
                )

    def _could_hold_labels(self, j: int) -> bool:
        """Tell whether feature j determines the labels, as a copy of them in any coding would.

        Otherwise a feature named "class" may just be the count of that word in a text.
        """
        if self._labels is None:
            return True
        is_labeled = ~find_missing(self._labels, self._request.na)
        pairs = set(compress(zip(self._cells(j), self._labels, strict=True), is_labeled))
        return len(pairs) == len({cell for cell, _ in pairs})

    def _cells(self, j: int) -> list[str]:
        return [as_text(value) for value in flatten(self._contents.X[:, [j]]).tolist()]

    def _leave_out_total(self) -> None:
        """Leave out a last sample named Total, if it has no label or is the sum of the others."""
        if not self._ids or self._ids[-1].casefold() not in TOTAL_NAMES:
            return
        is_unlabeled = self._labels and find_missing(self._labels, self._request.na)[-1]
        if is_unlabeled or _ends_with_sums(self._contents.X):
            self._keeps_sample[-1] = False
            self._notes.append(f"Left out {self._ids[-1]!r}, which is no sample.")

    def _leave_out_ignored(self) -> None:
        for name in self._request.ignore:
            if find(name, self._contents.other_columns):
                continue
            samples = find(name, self._ids or [])
            features = find(name, self._contents.feature_names)
            if not (samples or features or find(name, list(self._annotations))):
                fault = f" names {name!r}, which is no column, feature or sample."
                raise OptionError(Option("ignore"), fault)
            self._keeps_sample[samples] = False
            self._move_to_annotations(features)
            self._notes.append(Note(f"Left out {name!r} (", Option("ignore"), ")."))

    def _settle_unlabeled(self, labels: Sequence[str], rule: str) -> None:
        """Refuse, drop or keep the samples that have no label, as `rule` says."""
        is_unlabeled = find_missing(labels, self._request.na) & self._keeps_sample
        if not is_unlabeled.any():
            return
        places = self._ids or self._contents.places
        unlabeled = np.flatnonzero(is_unlabeled).tolist()
        names = [places[i] if places else f"sample {i + 1}" for i in unlabeled]
        label_file = self._request.labels
        where = f" in {label_file.name}" if label_file else ""
        problem = f"{len(names):,} sample(s) have no label{where}: {listing(names)}."
        if words := sorted({labels[i] for i in unlabeled} - {""}):
            problem += (
                f" A label of {listing(words)} counts as missing; if it is a class, rename it."
            )
        if label_file and self._ids and label_file.share_known(names) == 0:
            problem += label_file.explain_mismatch(names)

        if len(unlabeled) == self._keeps_sample.sum():
            remedy = (" Give them labels, or check ", Option("id_column"), " and ", TARGET, ".")
            raise OptionError(problem, *remedy)
        if rule == "refuse":
            ways = (Option("ignore"), " or ", Option("drop_unlabeled", True))
            raise OptionError(problem, " Give them labels, or leave them out with ", *ways, ".")
        if rule == "drop":
            self._keeps_sample &= ~is_unlabeled
        note = f"{problem} They are {'left out' if rule == 'drop' else 'kept without one'}."
        self._notes.append(Note(note, names=names, changes_answer=rule == "drop"))

    def _with_na_missing(self, X: Any) -> Any:
        """Return X with NaN in place of the numbers that `na` names."""
        codes = [value_of(word) for word in self._request.na if is_number(word)]
        if isinstance(X, LazyMatrix) and codes:
            if not (X.is_sparse and 0 in codes):
                return X.mapped(partial(_with_codes_missing, codes), _least_float(X.dtype))
            X = X.load()
        limit = self._request.limit
        n_samples, n_features = X.shape
        if sparse.issparse(X) and 0 in codes:
            limit.check_matrix(n_samples, n_features, n_samples * n_features, X.dtype.itemsize)
            X = X.toarray()
        for code in codes:
            if code not in stored_values(X):
                continue
            if X.dtype.kind != "f":
                dtype = _least_float(X.dtype)
                limit.check_matrix(n_samples, n_features, X.size, dtype.itemsize)
                X = X.astype(dtype)
            values = stored_values(X)
            values[values == code] = np.nan
        return X


def _least_float(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.kind == "f" else np.promote_types(dtype, np.float32)


def _with_codes_missing(codes: list[float], block: Any, rows: np.ndarray) -> Any:
    block = block.astype(_least_float(block.dtype))
    values = stored_values(block)
    for code in codes:
        values[values == code] = np.nan
    return block


def _ends_with_sums(X: Any) -> bool:
    """Tell whether the last row is the sum of the others in most columns."""
    is_sum = np.isclose(flatten(X[[-1]]), column_totals(X[:-1]), rtol=_ROUNDING)
    return bool(is_sum.mean() > 0.5)
