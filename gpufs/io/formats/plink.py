"""PLINK's .raw and .bed files, and the ids and missing codes of its phenotype files.

A .raw file has six columns that describe each sample, and then its allele counts.

A .bed file has its variants in a .bim file and its samples in a .fam file. It reads as the .raw
file that `plink --recode A` makes of it. A genotype is the count of the .bim file's first allele,
and its feature is named for that allele, as in rs7_A.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Note
from gpufs._utils.extras import optional
from gpufs._utils.names import find
from gpufs._utils.threads import n_threads
from gpufs.inputs.lazy import LazyMatrix
from gpufs.inputs.stores import BLOCK_BYTES, FileStore, Reader
from gpufs.io.cells import to_number
from gpufs.io.companions import plink_file
from gpufs.io.contents import FileContents, ReadRequest, without_names
from gpufs.io.labels import LabelFile
from gpufs.io.names import plink_id, with_families
from gpufs.io.source import SourceFile
from gpufs.io.tables.layout import read_table
from gpufs.io.tables.records import Records
from gpufs.io.tables.roles import Role
from gpufs.io.tables.text import TextTable

_RAW_HEADER = re.compile(r'#?FID"?([\s,;])\W*IID\W+PAT\W+MAT\W+SEX\W+PHENO(TYPE|1)\b')
_N_ANNOTATIONS = 6
_UNKNOWN = -9
_CASE_CONTROL = {0, 1, 2}  # in which 0 is unknown too

_BED_SIGNATURE = b"\x6c\x1b"
_BED_START = _BED_SIGNATURE + b"\x01"  # of a file that holds one variant after another
_PGEN_STARTS = tuple(_BED_SIGNATURE + bytes([mode]) for mode in (2, 3, 4, 0x10, 0x11, 0x20, 0x21))
_GENOTYPES_PER_BYTE = 4
_MISSING_GENOTYPE = -127  # as bed-reader gives it in int8
_FAM = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_BIM = ("chromosome", "variant", "centimorgans", "position", "counted_allele", "other_allele")
_SAME_RUN = "The three files must come from one run of PLINK."


def is_raw(source: SourceFile) -> bool:
    return _RAW_HEADER.match(source.first_line()) is not None


def read_raw(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("columns", "A PLINK .raw file")
    start = _RAW_HEADER.match(source.first_line())
    assert start is not None
    records = Records.split(source.lines, request.separator or start[1], request.limit)
    table = TextTable(records.row(0), records[1:], request)
    header = table.header[:_N_ANNOTATIONS]
    contents = read_table(
        table,
        replace(request, features_in="columns", id_column=header[1]),
        declared=dict.fromkeys(range(_N_ANNOTATIONS), Role.PEDIGREE),
    )
    contents = _with_phenotype(contents, header, request)
    used = [contents.target] if request.labels is None else []
    request.notes[:] = filter(None, [without_names(note, used) for note in request.notes])
    return contents


def is_bed(source: SourceFile) -> bool:
    if source.suffix == ".bed" and plink_file(source.path, ".fam"):
        return True
    return source.head.startswith(_BED_SIGNATURE)


def read_bed(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("columns", "A PLINK .bed file")
    if source.head.startswith(_BED_SIGNATURE + b"\x00"):
        raise ValueError("it is in PLINK's old sample-major order. Convert it with --make-bed.")
    is_pgen = source.suffix == ".pgen" and not plink_file(source.path, ".fam")
    if is_pgen or source.head.startswith(_PGEN_STARTS):
        raise ValueError("it is in PLINK 2's .pgen format. Convert it with plink2 --make-bed.")
    if not source.head.startswith(_BED_START):
        raise ValueError("it does not start as a PLINK .bed file does, and may be damaged.")
    samples = _read_companion(source, ".fam", _FAM, request)
    samples["SEX"] = [sex if sex in ("1", "2") else "0" for sex in samples["SEX"]]
    variants = _read_companion(source, ".bim", _BIM, request)
    del variants["centimorgans"]
    with source.unpacked_path() as path:
        store = _BedStore(path, source.path.name, len(samples["IID"]), len(variants["variant"]))
        if request.lazy and source.is_plain():
            X = LazyMatrix.of(store, request.limit.max_bytes)
        else:
            n_samples, n_variants = store.shape
            n_genotypes = n_samples * n_variants
            request.limit.check_matrix(n_samples, n_variants, n_genotypes, store.dtype.itemsize)
            with store.reader() as read_variants:
                X = read_variants(np.arange(n_variants))

    columns = list(variants)
    if chosen := find(request.id_column, columns):
        names = variants[columns[chosen[0]]]
    else:
        pairs = zip(variants["variant"], variants["counted_allele"], strict=True)
        names = [f"{variant}_{allele}" for variant, allele in pairs]
    request.notes.append("Each feature counts the first allele of its variant in the .bim file.")
    contents = FileContents(
        X=X,
        feature_names=names,
        annotations=samples,
        feature_annotations=variants,
        target=request.target,
        other_columns=columns,
    )
    return _with_phenotype(contents, _FAM, request)


def _read_companion(
    bed: SourceFile, suffix: str, header: Sequence[str], request: ReadRequest
) -> dict[str, Sequence[str]]:
    """Return the columns of the .fam or .bim file."""
    path = plink_file(bed.path, suffix)
    if path is None:
        name = Path(bed.path.name.removesuffix(".gz")).stem + suffix
        raise ValueError(f"it needs {name} beside it. {_SAME_RUN}")
    lines = bed.companion_lines(path)
    request.limit.check_strings(len(lines) * len(header))
    width = len(header)
    if suffix == ".fam":  # GEMMA and others add a column for each further phenotype
        width = max(width, len(next(filter(str.strip, lines), "").split()))
    columns: list[list[str]] = [[] for _ in header]
    for number, line in enumerate(lines, start=1):
        cells = line.split()
        if cells and len(cells) != width:
            raise ValueError(
                f"line {number} of {path.name} has {len(cells)} columns, but needs {width}."
            )
        for column, cell in zip(columns, cells, strict=False):
            column.append(cell)
    if not columns[0]:
        raise ValueError(f"{path.name} is empty.")
    if width > len(header):
        guess = f"{path.name} has {width - len(header) + 1} phenotypes, and only the first is read."
        request.notes.append(Note(guess, changes_answer=True))
    return dict(zip(header, columns, strict=True))


class _BedStore(FileStore):
    """Genotypes at two bits each. They are read as int8 or, if any is missing, as float32."""

    is_packed = True
    by_rows = False

    def __init__(self, path: Path, name: str, n_samples: int, n_variants: int) -> None:
        super().__init__(path, name)
        self.shape = n_samples, n_variants
        self.bands = np.arange(n_variants)
        self._bytes_per_variant = math.ceil(n_samples / _GENOTYPES_PER_BYTE)
        n_bytes = len(_BED_START) + self._bytes_per_variant * n_variants
        if path.stat().st_size != n_bytes:
            raise ValueError(
                f"it has {path.stat().st_size:,} bytes, but the {n_samples:,} samples of its .fam "
                f"file and the {n_variants:,} variants of its .bim file need {n_bytes:,}. One of "
                f"them may be cut short. {_SAME_RUN}"
            )

        # A variant's last byte is padded, but never with heterozygotes: those are unlisted samples.
        bed = self._open_bed()
        if (bed.read(np.s_[n_samples:, :], dtype="int8") == 1).any():
            raise ValueError(
                f"it holds more samples than the {n_samples:,} of its .fam file. {_SAME_RUN}"
            )
        runs = chunks(n_variants, n_samples, BLOCK_BYTES)
        has_gaps = any(
            bed.read(np.s_[:n_samples, run], "int8").min() == _MISSING_GENOTYPE for run in runs
        )
        self.dtype = np.dtype(np.float32 if has_gaps else np.int8)
        self.line_bytes = np.full(n_variants, n_samples * self.dtype.itemsize)

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        bed = self._open_bed()
        n_samples = self.shape[0]
        yield lambda variants: bed.read(np.s_[:n_samples, variants], self.dtype.name, order="C")

    def _open_bed(self) -> Any:
        """Open the file as if its padding were samples too."""
        return optional("bed_reader", "Reading PLINK .bed", "plink").open_bed(
            self._path,
            iid_count=self._bytes_per_variant * _GENOTYPES_PER_BYTE,
            sid_count=self.shape[1],
            count_A1=True,
            num_threads=n_threads(),
        )


def _with_phenotype(
    contents: FileContents, header: Sequence[str], request: ReadRequest
) -> FileContents:
    """Name the samples, make PLINK's "unknown" missing, and take any phenotype as the target.

    `header` names the six annotations, from the family's id to the phenotype.
    """
    family, individual, *parents_and_sex, phenotype = header
    annotations = dict(contents.annotations)
    for name in parents_and_sex:
        annotations[name] = _with_code_blank(0, annotations[name])
    annotations[phenotype] = _known_phenotypes(annotations[phenotype], request)
    has_phenotype = not request.missing.issuperset(annotations[phenotype])
    return replace(
        contents,
        sample_ids=_sample_ids(annotations[family], annotations[individual], request),
        annotations=annotations,
        target=contents.target or (phenotype if has_phenotype else None),
    )


def with_unknowns_missing(labels: LabelFile, request: ReadRequest) -> LabelFile:
    """Make PLINK's codes for "unknown" missing, if the label file is a phenotype file."""
    if not labels.plink_ids:
        return labels
    variables = [j for j, name in enumerate(labels.header) if not plink_id(name)]
    targets = find(labels.target, labels.header) or variables
    columns = list(labels.columns)
    for j in variables:
        name, *cells = columns[j]
        # In a covariate, such as a stage, 0 beside 1 and 2 is a value.
        known = (
            _known_phenotypes(cells, request) if j in targets else _with_code_blank(_UNKNOWN, cells)
        )
        columns[j] = [name, *known]
    return replace(labels, columns=columns)


def _sample_ids(
    families: Sequence[str], individuals: Sequence[str], request: ReadRequest
) -> Sequence[str]:
    """Return the IIDs, with their FIDs if an IID repeats here or in the phenotype file."""
    pairs = with_families(families, individuals)
    iid_columns = [individuals]
    if labels := request.labels:
        first_row = " ".join(labels.header).split()
        if len(first_row) > 2 and " ".join(first_row[:2]) in pairs:
            raise ValueError(
                f"{labels.name} starts with a sample's FID and IID. Put a header above it, such "
                "as 'FID IID status'."
            )
        if "FID" in labels.plink_ids:
            iid_columns.append(labels.plink_ids["IID"])
    if all(len(set(column)) == len(column) for column in iid_columns):
        return individuals
    request.notes.append("Samples are named by FID and IID, since some IIDs repeat.")
    return pairs


def _known_phenotypes(cells: Sequence[str], request: ReadRequest) -> Sequence[str]:
    """Return the cells with -9 made empty, and 0 too if they are cases and controls."""
    cells = _with_code_blank(_UNKNOWN, cells)
    missing = request.missing
    values = {to_number(cell) for cell in cells if cell not in missing}
    is_case_control = 2 in values and values <= _CASE_CONTROL
    return _with_code_blank(0, cells) if is_case_control else cells


def _with_code_blank(code: int, cells: Sequence[str]) -> Sequence[str]:
    """Return the cells, with a code for "unknown", or PLINK 2's NONE, made empty."""
    return ["" if to_number(cell) == code or cell == "NONE" else cell for cell in cells]
