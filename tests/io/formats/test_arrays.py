""".npz, .mat and Matrix Market files."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from gpufs.io import read
from tests.io.formats.small import X, Y, assert_small


@pytest.mark.parametrize("matrix", [X, X.T])
def test_npz(tmp_path, matrix):
    np.savez(tmp_path / "a.npz", X=matrix, y=Y, feature_names=["g1", "g2"])
    assert_small(read(tmp_path / "a.npz"))


def test_sparse_npz(folder):
    sparse.save_npz(folder / "a.npz", sparse.csc_array(X))
    assert_array_equal(read(folder / "a.npz", labels=folder / "a.cls").X.toarray(), X)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_mat_with_cell_arrays_of_names(tmp_path, form, compressed):
    names, labels = np.array(["g1", "g2"], object), np.array(Y, object)
    variables = {"X": form(X), "Y": labels, "feature_names": names, "about": {"year": 2020}}
    savemat(tmp_path / "a.mat", variables, do_compression=compressed)
    assert_small(read(tmp_path / "a.mat"))


def test_mat_as_scikit_feature_ships_it(tmp_path):
    counts = np.array([[1, 2], [3, 4], [5, 6]], np.uint8)
    savemat(tmp_path / "a.mat", {"X": counts, "Y": [[1], [-1], [1]]})
    study = read(tmp_path / "a.mat")
    assert (study.X.tolist(), study.y.tolist()) == (counts.tolist(), [1, -1, 1])


def test_mat_of_version_7_3_says_how_to_save(save):
    with pytest.raises(ValueError, match="-v7"):
        read(save(b"MATLAB 7.3 MAT-file\0", "a.mat"))


MTX = "%%MatrixMarket matrix coordinate integer general\n%\n2 3 2\n1 3 4\n2 1 5\n"


def test_matrix_market_is_turned_by_its_labels_or_else_asks(folder, save):
    study = read(save(MTX, "a.mtx"), labels=folder / "a.cls")
    assert_array_equal(study.X.toarray(), [[0, 5], [0, 0], [4, 0]])
    with pytest.raises(ValueError, match=r"2 rows or its 3 columns.*features_in"):
        read(folder / "a.mtx")


def test_matrix_market_is_named_by_the_lists_beside_it(save):
    save(gzip.compress(b"E1\tg1\tGene Expression\nE2\tg2\tGene Expression\n"), "x_features.tsv.gz")
    save("AC-1\nGT-1\nTT-1\n", "x_barcodes.tsv")
    labels = save("cell,kind\nTT-1,b\nAC-1,a\nGT-1,a\n", "labels.csv")
    study = read(save(MTX, "x_matrix.mtx"), labels=labels)
    assert (list(study.feature_names), list(study.y)) == (["g1", "g2"], ["a", "a", "b"])


def test_a_count_with_an_exponent_keeps_it(save):
    text = "%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 1 1e+05\n2 2 3\n"
    assert_array_equal(read(save(text), features_in="columns").X.toarray(), [[100_000, 0], [0, 3]])


def test_the_labels_of_a_mat_file_may_be_sparse(tmp_path):
    savemat(tmp_path / "a.mat", {"X": np.eye(3), "Y": sparse.csc_array([[1.0], [0], [1]])})
    assert list(read(tmp_path / "a.mat").y) == [1, 0, 1]


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("coordinate integer symmetric", "2 2 2\n1 1 3\n2 1 4", [[3, 4], [4, 0]]),
        ("coordinate real skew-symmetric", "2 2 1\n2 1 0.1", [[0, -0.1], [0.1, 0]]),
        ("coordinate pattern general", "2 2 1\n1 2", [[0, 1], [0, 0]]),
        ("coordinate real general", "2 2 0", [[0, 0], [0, 0]]),
        ("array integer general", "2 2\n1\n2\n3\n1e+05", [[1, 3], [2, 100_000]]),
    ],
)
def test_every_kind_of_lone_matrix_market_file_gives_float64(save, kind, body, expected):
    X = read(save(f"%%MatrixMarket matrix {kind}\n% about\n{body}"), features_in="columns").X
    assert_array_equal(X.toarray() if sparse.issparse(X) else X, expected)
    assert X.dtype == np.float64
