"""A separate file of labels, and joining it to the samples."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpufs.io.cells import find, is_number, listing
from gpufs.io.records import Records


@dataclass(frozen=True)
class LabelFile:
    name: str
    columns: Sequence[Sequence[str]]  # with the header, if there is one
    target: str | None
    headless: bool = False  # known to have no header

    @classmethod
    def of_records(cls, name: str, records: Records, target: str | None) -> "LabelFile":
        first = records.header()
        records[1:].require_width(len(first))
        rows = [first, *(records.row(k)[: len(first)] for k in range(1, len(records)))]
        return cls(name, [column for column in zip(*rows, strict=True) if any(column)], target)

    def share_known(self, ids: Sequence[str]) -> float:
        return max((self._share(column, ids) for column in self._id_columns()), default=0)

    def knows(self, ids: Sequence[str]) -> bool:
        return self.share_known(ids) >= 0.5

    def could_list(self, n_samples: int) -> bool:
        return len(self.columns[0]) - n_samples in ((0,) if self.headless else (0, 1))

    def join(self, ids: Sequence[str] | None, n_samples: int, notes: list[str]) -> list[str | None]:
        """Return each sample's label, or None where the file lacks its id."""
        if len(self.columns) == 1 and ids and len(set(ids) & set(self.columns[0])) == n_samples:
            raise ValueError(f"{self.name} lists the samples, but no labels beside them.")
        keys = sorted(self._id_columns(), key=lambda column: -self._share(column, ids or []))
        if ids is not None and keys and (self.knows(ids) or not _counts(keys[0])):
            return self._by_id(keys[0], self._labels(keys[0]), ids, notes)
        return self._by_position(self._labels(keys[0] if keys else None), n_samples, notes)

    def _id_columns(self) -> list[Sequence[str]]:
        named = find(self.target, [column[0] for column in self.columns]) if self.target else []
        others = [column for k, column in enumerate(self.columns) if k not in named]
        distinct = [column for column in others if 2 * len(set(column)) > len(column)]
        counters = [column for column in others if _counts(column)]
        if len(self.columns) - len(counters) == 1:  # the only other column is the labels
            return counters
        return [column for column in distinct if column not in counters] or counters

    def target_names(self) -> set[str]:
        """Return what the labels may be called, in lower case."""
        named = [column for column in self.columns if not _counts(column)]
        firsts = [column[0] for column in named if len(named) <= 2 and column[0] not in column[1:]]
        return {
            name.casefold()
            for name in ([self.target] if self.target else firsts)
            if not is_number(name)
        } - {""}

    @staticmethod
    def _share(column: Sequence[str], ids: Sequence[str]) -> float:
        known = set(map(str.casefold, column))
        return sum(each.casefold() in known for each in ids) / max(len(ids), 1)

    def _labels(self, key: Sequence[str] | None) -> Sequence[str]:
        header = [column[0] for column in self.columns]
        if self.target and not self.headless:
            found = [self.columns[k] for k in find(self.target, header)]
            if len(found) != 1:
                raise ValueError(
                    f"{self.name} has {len(found)} columns named {self.target!r}. Its first row "
                    f"is {listing(header, 20)}."
                )
            return found[0]
        others = [column for column in self.columns if column is not key and not _counts(column)]
        if len(others) != 1:
            raise ValueError(
                f"Say which column of {self.name} holds the labels, with --target: "
                f"{listing(header, 20)}."
            )
        return others[0]

    def _by_id(
        self, key: Sequence[str], labels: Sequence[str], ids: Sequence[str], notes: list[str]
    ) -> list[str | None]:
        spelling = {each.casefold(): each for each in ids}
        if len(spelling) == len(set(ids)) and len(set(map(str.casefold, key))) == len(set(key)):
            key = [spelling.get(each.casefold(), each) for each in key]  # case tells no ids apart
        wanted, label_of = set(ids), dict[str, str]()
        start = int(key[0] not in wanted and labels[0] not in labels[1:])  # a header
        for sample, label in zip(key[start:], labels[start:], strict=True):
            if label_of.setdefault(sample, label) != label and sample in wanted:
                raise ValueError(
                    f"{self.name} gives the sample {sample!r} two labels: "
                    f"{label_of[sample]!r} and {label!r}."
                )
        notes.append(f"Labels are joined from {self.name} by sample id.")
        if surplus := [sample for sample in label_of if sample not in wanted]:
            notes.append(
                f"Ignored {len(surplus):,} id(s) of {self.name} that the data lacks: "
                f"{listing(surplus)}."
            )
        return [label_of.get(sample) for sample in ids]

    def _by_position(
        self, labels: Sequence[str], n_samples: int, notes: list[str]
    ) -> list[str | None]:
        first, rest = labels[0], labels[1:]
        could_be_name = (
            not self.headless and first not in rest and (first == "0" or not is_number(first))
        )
        is_name = bool(self.target) or (all(map(is_number, rest)) and not is_number(first))
        if not self.headless and (is_name or (could_be_name and len(rest) == n_samples)):
            labels = rest
        elif could_be_name and not is_number(first) and len(set(rest)) < len(rest) == n_samples - 1:
            raise ValueError(
                f"{self.name} starts with {first!r}, which does not recur. If that is a "
                "header, a label is missing. If it is a label, put a header above it."
            )
        if len(labels) != n_samples:
            raise ValueError(
                f"{self.name} has {len(labels):,} labels, but there are {n_samples:,} samples."
            )
        notes.append(f"Labels are taken from {self.name} by position, as there are no ids to join.")
        return list(labels)


def _counts(column: Sequence[str]) -> bool:
    """Tell whether a column is the unnamed index that pandas or R wrote."""
    runs = (map(str, range(start, start + len(column) - 1)) for start in (0, 1))
    return column[0] in ("", "Unnamed: 0", "X", "...1") and list(column[1:]) in map(list, runs)
