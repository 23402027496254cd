"""10x folders and .h5 files, of synthetic counts."""

import csv
import gzip
import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read
from gpufs.io.companions import list_files
from gpufs.io.formats import mtx
from tests.io.writers import GENES, TENX, barcodes, gene_ids, write_folder, write_h5

COUNTS = np.array([[1, 0, 7], [0, 2, 0], [3, 0, 9], [0, 0, 4]])
CELLS = barcodes(4)
BANNER = "%%MatrixMarket matrix coordinate integer general\n"


@pytest.mark.parametrize("name", ["", "GSM1_matrix.mtx.gz", "GSM1_", "GSM1"])
def test_a_folder_its_matrix_or_its_prefix_may_be_named(tmp_path, name):
    write_folder(tmp_path, COUNTS, prefix="GSM1_")
    (tmp_path / "._GSM1_matrix.mtx.gz").write_bytes(b"as macOS adds")
    assert_array_equal(read(tmp_path / name).X.toarray(), COUNTS)
    assert set(tmp_path.glob("GSM1_*")) <= set(list_files(tmp_path / name))


def test_a_matrix_beside_its_packed_copy_is_one_matrix(tmp_path):
    write_folder(tmp_path, COUNTS)
    assert read(write_folder(tmp_path, COUNTS, gzipped=False)).X.shape == (4, 3)


def test_a_folder_of_several_matrices_lists_them(tmp_path):
    for prefix in ("GSM1_", "GSM2_"):
        write_folder(tmp_path, COUNTS, prefix=prefix)
    with pytest.raises(ValueError, match=r"'GSM1_matrix\.mtx\.gz', 'GSM2_matrix\.mtx\.gz'"):
        read(tmp_path)


def test_a_folder_without_a_matrix_lists_its_folders_that_have_one(tmp_path):
    with pytest.raises(ValueError, match=r"a folder without a 10x matrix.*Name a file"):
        read(tmp_path)
    write_folder(tmp_path / "filtered_gene_bc_matrices" / "hg19", COUNTS, version=2)
    with pytest.raises(ValueError, match="'filtered_gene_bc_matrices/hg19'"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["features.tsv", "barcodes.tsv"])
def test_a_missing_or_mismatched_list_is_named(tmp_path, name):
    file = write_folder(tmp_path, COUNTS) / f"{name}.gz"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(ValueError, match=f"{name}.gz: Compressed file ended"):
        read(tmp_path)
    file.write_bytes(gzip.compress(b"a\nb\n"))
    with pytest.raises(ValueError, match=f"3 rows and 4 columns, but {name}.gz has 2 lines"):
        read(tmp_path)
    file.unlink()
    with pytest.raises(ValueError, match=f"but no {name}"):
        read(tmp_path)


@pytest.mark.parametrize("write", [write_folder, write_h5])
def test_features_that_are_no_genes_are_left_out(tmp_path, write):
    study = read(write(tmp_path, COUNTS, types=[GENES, "Antibody Capture", GENES]))
    assert_array_equal(study.X.toarray(), COUNTS[:, [0, 2]])
    assert list(study.feature_names) == ["GENE0", "GENE2"]
    assert list(study.feature_annotations["feature_types"]) == [GENES, GENES]
    assert "as scanpy does: 1 of 'Antibody Capture'." in " ".join(study.notes)


@pytest.mark.parametrize("write", [write_folder, write_h5])
def test_without_genes_every_feature_is_read(tmp_path, write):
    study = read(write(tmp_path, COUNTS, types=["Peaks"] * 3))
    assert_array_equal(study.X.toarray(), COUNTS)
    assert "so all are read: 3 of 'Peaks'." in " ".join(study.notes)


def test_a_gene_without_a_symbol_is_named_by_its_id(tmp_path):
    study = read(write_folder(tmp_path, COUNTS, version=2, names=["A", "", "B"]))
    assert list(study.feature_names) == ["A", "ENSG00000000001", "B"]


def test_lists_that_r_quoted(tmp_path, save):
    write_folder(tmp_path, COUNTS, version=2, names=['"A"', '"B"', '"C"'])
    save("".join(f'"{cell}"\n' for cell in CELLS), "barcodes.tsv")
    study = read(tmp_path)
    assert (list(study.feature_names), list(study.sample_ids)) == (["A", "B", "C"], CELLS)


def test_repeated_symbols_are_numbered(tmp_path):
    study = read(write_folder(tmp_path, COUNTS, names=["TBCE", "NA", "TBCE"]))
    assert list(study.feature_names) == ["TBCE", "NA", "TBCE (2)"]


@pytest.mark.parametrize("layout", TENX)
def test_features_may_be_named_by_id(tmp_path, layout):
    study = read(TENX[layout](tmp_path, COUNTS), id_column="gene_ids")
    assert list(study.feature_names) == gene_ids(3)
    assert list(study.feature_annotations["gene_symbols"]) == ["GENE0", "GENE1", "GENE2"]


@pytest.mark.parametrize("corner", ['"",', ""])  # by write.csv, and by write.table
def test_seurat_metadata_labels_the_cells_that_it_kept(tmp_path, save, corner):
    rows = [
        f'"{CELLS[i]}","pbmc",{900 + i},"{kind}"\n' for i, kind in [(3, "B"), (0, "T"), (1, "B")]
    ]
    labels = save(f'{corner}"orig.ident","nCount_RNA","type"\n' + "".join(rows), "meta.csv")
    options = {"labels": labels, "target": "type"}
    study = read(write_folder(tmp_path, COUNTS), drop_unlabeled=True, **options)
    assert_array_equal(study.X.toarray(), COUNTS[[0, 1, 3]])
    assert list(study.y) == ["T", "B", "B"]
    with pytest.raises(ValueError, match=r"1 sample.*drop_unlabeled=True") as refusal:
        read(tmp_path, **options)
    assert "alike" not in str(refusal.value)


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("{}", "label file's barcodes lack the suffix '-1'"),
        ("{}-1_2", "data's barcodes lack the suffix '_2'"),
        ("ctrl_{}-1", "label file's barcodes have the prefix 'ctrl_'"),
        ("{}-2", "differ in a prefix or a suffix"),
        ("{}.1", "R turned"),
    ],
)
def test_barcodes_spelled_otherwise_get_the_cause(tmp_path, save, spelling, cause):
    cells = barcodes(600)[:300:-1]
    rows = [f"{spelling.format(cell[:-2])},{i % 3}\n" for i, cell in enumerate(cells)]
    labels = save("Barcode,Cluster\n" + "".join(rows), "clusters.csv")
    with pytest.raises(ValueError, match=cause):
        read(write_folder(tmp_path, np.ones((600, 2), int)), labels=labels, drop_unlabeled=True)


def test_genomes_of_the_same_cells_stand_side_by_side(tmp_path):
    write_h5(tmp_path, COUNTS, version=2, genome="hg19")
    study = read(write_h5(tmp_path, 2 * COUNTS[:, :1], version=2, genome="mm10"))
    assert_array_equal(study.X.toarray(), np.hstack([COUNTS, 2 * COUNTS[:, :1]]))
    assert list(study.feature_annotations["genome"]) == ["hg19", "hg19", "hg19", "mm10"]
    with pytest.raises(ValueError, match="'hg19', 'mm10', 'rn6', have different cells"):
        read(write_h5(tmp_path, COUNTS[:2], version=2, genome="rn6"))


def test_a_gzipped_h5_file_of_any_name(tmp_path, save):
    packed = gzip.compress(write_h5(tmp_path, COUNTS).read_bytes())
    assert_array_equal(read(save(packed, "download")).X.toarray(), COUNTS)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("matrix/barcodes", np.array(["A"], "S"), "4 cells, but '/matrix/barcodes' has 1 entries"),
        ("matrix/indices", np.full(6, 2**32), "indices must be < 3"),
        ("matrix/features/name", None, "lacks the names of its features"),
        ("matrix", None, "no 10x matrix, and lacks AnnData's"),
    ],
)
def test_a_damaged_h5_file_is_explained(tmp_path, name, value, message):
    import h5py

    path = write_h5(tmp_path, COUNTS)
    with h5py.File(path, "r+") as file:
        del file[name]
        if value is not None:
            file[name] = value
    with pytest.raises(ValueError, match=message):
        read(path)


def test_h5_names_its_extra(tmp_path, monkeypatch):
    path = write_h5(tmp_path, COUNTS)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match="`h5ad` extra: pip install h5py"):
        read(path)


@pytest.fixture
def read_entries(tmp_path, save, monkeypatch):
    """Read a folder whose matrix has these lines, a few of them at a time."""
    monkeypatch.setattr(mtx, "_BYTES_AT_ONCE", 64)
    write_folder(tmp_path, COUNTS, version=2)
    return lambda text: read(save(BANNER + text, "matrix.mtx")).X


@pytest.mark.parametrize("value", [0.1, 2.0**40, np.nan])
def test_a_late_value_that_is_no_count_is_exact(read_entries, value):
    X = read_entries("3 4 31\n" + "1 1 1\r\n\r\n" * 30 + f"3 4 {value}")
    assert_array_equal(X.toarray(), [[30, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, value]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%\n", "ends before the line that gives its size"),
        ("3 4 31\n" + "1 1 1\n" * 30, "declares 31 entries, but holds 30, so it may be cut short"),
        ("3 4 29\n" + "1 1 1\n" * 30, "declares 29 entries, but holds more"),
        ("3 4 31\n" + "1 1 1\n" * 30 + "9 1 1\n", "entry 31: Row index out of bounds"),
    ],
)
def test_a_damaged_matrix_is_explained(read_entries, text, message):
    with pytest.raises(ValueError, match=message):
        read_entries(text)


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("name", ["genes.tsv", "features.tsv"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_list_saved_with_another_separator_reads_the_same(tmp_path, separator, name, quoting):
    version = 2 if name == "genes.tsv" else 3
    names = ["A", "B,1", "C;2"]
    file = write_folder(tmp_path, COUNTS, version, gzipped=False, names=names) / name
    rows = [line.split("\t") for line in file.read_text().splitlines()]
    with file.open("w", newline="") as out:
        csv.writer(out, delimiter=separator, quoting=quoting).writerows(rows)
    study = read(tmp_path)
    assert list(study.feature_names) == names
    assert list(study.feature_annotations["gene_ids"]) == gene_ids(3)
    assert f"{name} has no tabs, and is split at {separator!r}." in study.notes


def test_a_lone_column_of_symbols_keeps_its_odd_comma(tmp_path, save):
    write_folder(tmp_path, COUNTS, version=2)
    save("A\nB,1\nC\n", "genes.tsv")
    assert list(read(tmp_path).feature_names) == ["A", "B,1", "C"]


@pytest.mark.parametrize("value", ["0,75", "1.5D+02", "12abc", "1.2.3", "1e", "0x10", "1_000"])
def test_a_value_that_only_starts_as_a_number_is_refused(read_entries, save, value):
    with pytest.raises(ValueError, match=re.escape(f"entry 31 is '3 4 {value}'")):
        read_entries("3 4 31\n" + "1 1 0.5\n" * 30 + f"3 4 {value}\n")
    dense = f"%%MatrixMarket matrix array real general\n% a comment\n3 4\n1\n{value}\n" + "2\n" * 10
    with pytest.raises(ValueError, match=re.escape(f"entry 2 is '{value}'")):
        read(save(dense, "matrix.mtx"))


@pytest.mark.parametrize("field", ["float", "double", "unsigned-integer", "Integer"])
@pytest.mark.parametrize(
    ("layout", "lines"),
    [("coordinate", "2 2 2\n1 1 1e+02\n2 2 3\n"), ("array", "2 2\n1e+02\n0\n0\n3")],
)
def test_other_names_for_the_type_of_the_values(save, field, layout, lines):
    file = save(f"%%MatrixMarket matrix {layout} {field} general\n{lines}", "a.mtx")
    X = read(file, features_in="columns").X
    assert_array_equal(X @ np.eye(2), [[100, 0], [0, 3]])


@pytest.mark.parametrize("prefix", ["", "GSM1_"])
@pytest.mark.parametrize("name", ["UniqueAndMult-EM.mtx.gz", "count_matrix.mtx.gz"])
def test_a_matrix_of_any_name_takes_the_lists_beside_it(tmp_path, save, prefix, name):
    write_folder(tmp_path, COUNTS, prefix=prefix)
    matrix = (tmp_path / f"{prefix}matrix.mtx.gz").rename(tmp_path / f"{prefix}{name}")
    rows = [f"{CELLS[i]},{kind}\n" for i, kind in [(0, "T"), (2, "B"), (1, "T"), (3, "B")]]
    study = read(matrix, labels=save("barcode,type\n" + "".join(rows), "cells.csv"))
    assert_array_equal(study.X.toarray(), COUNTS)
    assert (list(study.y), list(study.feature_names)) == (list("TTBB"), ["GENE0", "GENE1", "GENE2"])
    assert tmp_path / f"{prefix}barcodes.tsv.gz" in list_files(matrix)


def test_the_lists_of_another_matrix_are_passed_over_with_a_warning(tmp_path, save):
    write_folder(tmp_path, COUNTS)
    with pytest.warns(UserWarning, match="lines, and so is read without it"):
        study = read(save(BANNER + "2 5 1\n1 1 7\n", "other.mtx"), features_in="columns")
    assert (study.X.shape, study.sample_ids) == ((2, 5), None)
