"""Public files, against other readings of them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import arff

from gpufs import QPFS
from gpufs.io import read


def test_gct_and_res_give_the_same_genes(data_folder):
    files = data_folder / "files"
    gct, res = (
        read(files / f"all_aml_test.{k}", labels=files / "all_aml_test.cls") for k in ("gct", "res")
    )
    expected = pd.read_csv(files / "all_aml_test.gct", sep="\t", skiprows=2, index_col=[0, 1])
    for study in (gct, res):
        assert_array_equal(study.X, expected.T)
        assert list(study.feature_names) == list(expected.index.get_level_values(0))
        assert list(study.y) == ["ALL"] * 21 + ["AML"] * 14


def test_golubs_table_equals_its_training_rows(data_folder):
    files, stored = data_folder / "files", dict(np.load(data_folder / "golub.npz"))
    study = read(files / "data_set_ALL_AML_train.csv", labels=files / "actual.csv")
    X, y = stored["X"][stored["is_train"]], stored["y"][stored["is_train"]]
    assert_array_equal(QPFS().fit(study.X, study.y).order_, QPFS().fit(X, y).order_)
    assert study.feature_names[0] == "AFFX-BioB-5_at"


@pytest.mark.parametrize(
    ("file", "target", "name"),
    [
        ("ramaswamy-2001_database.txt", None, "gcm_desouto_1363"),
        ("test_colon_s3.csv", "class", "colon_discrete"),
    ],
)
def test_real_tables_equal_their_arrays(data_folder, load, file, target, name):
    study, (X, y) = read(data_folder / "files" / file, target=target), load(name)
    assert_allclose(study.X, X, rtol=1e-6)
    assert_array_equal(pd.factorize(study.y)[0], pd.factorize(y)[0])


def test_a_real_arff_file_equals_scipys_reading(data_folder):
    file = data_folder / "files" / "arrhythmia.arff"
    study, expected = read(file), pd.DataFrame(arff.loadarff(file)[0]).astype(float)
    assert_array_equal(np.c_[study.X, study.y], expected)


def test_a_real_series_matrix(data_folder):
    file = data_folder / "files" / "GSE51280_series_matrix.txt.gz"
    study = read(file, target="clinicalbenefit")
    assert_array_equal(study.X, pd.read_csv(file, sep="\t", comment="!", index_col=0).T)
    assert study.y[:7].tolist() == [0, 1, 0, 1, 1, 0, 1]
