"""PLINK's .bed files, with the variants in a .bim file and the samples in a .fam file.

They read as the .raw file that `plink --recode A` makes of them. A genotype is the count of the
.bim file's first allele, and its feature is named for that allele, as in rs7_A.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from gpufs.io.companions import plink_file
from gpufs.io.contents import Contents, Request
from gpufs.io.formats.plink import with_phenotype
from gpufs.io.source import Source

_SIGNATURE = b"\x6c\x1b"
_START = _SIGNATURE + b"\x01"  # of a file that holds one variant after another
_PGEN_STARTS = tuple(_SIGNATURE + bytes([mode]) for mode in (2, 3, 4, 0x10, 0x11, 0x20, 0x21))
_GENOTYPES_PER_BYTE = 4
_MISSING = -127  # as bed-reader gives it in int8
_FAM = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_BIM = ("chromosome", "variant", "centimorgans", "position", "counted_allele", "other_allele")
_SAME_RUN = "The three files must come from one run of PLINK."


def matches(source: Source) -> bool:
    if source.suffix == ".bed" and plink_file(source.path, ".fam"):
        return True
    return source.head.startswith(_SIGNATURE)


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("columns", "A PLINK .bed file")
    if source.head.startswith(_SIGNATURE + b"\x00"):
        raise ValueError("it is in PLINK's old sample-major order. Convert it with --make-bed.")
    is_pgen = source.suffix == ".pgen" and not plink_file(source.path, ".fam")
    if is_pgen or source.head.startswith(_PGEN_STARTS):
        raise ValueError("it is in PLINK 2's .pgen format. Convert it with plink2 --make-bed.")
    if not source.head.startswith(_START):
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
    contents = Contents(
        X=X,
        feature_names=names,
        annotations=samples,
        feature_annotations=variants,
        target=request.target,
        other_columns=columns,
    )
    return with_phenotype(contents, _FAM, request)


def _read_companion(
    bed: Source, suffix: str, header: Sequence[str], request: Request
) -> dict[str, Sequence[str]]:
    """Return the columns of the .fam or .bim file."""
    path = plink_file(bed.path, suffix)
    if path is None:
        name = Path(bed.path.name.removesuffix(".gz")).stem + suffix
        raise ValueError(f"it needs {name} beside it. {_SAME_RUN}")
    lines = bed.companion_lines(path)
    request.limit.check_matrix(len(lines) * len(header), 0)  # every cell becomes a string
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
        n_bytes = len(_START) + self._bytes_per_variant * n_variants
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
        has_gaps = any(bed.read(np.s_[:n_samples, run], "int8").min() == _MISSING for run in runs)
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
