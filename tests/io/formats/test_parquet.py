import numpy as np
import pandas as pd
import pytest

from gpufs.io import read
from tests.io.clean import TALL, WIDE, assert_clean

pytest.importorskip("pyarrow")


def test_a_label_file_may_be_parquet(save):
    labels = save(WIDE[["Diagnosis"]][::-1].to_parquet(), "labels.parquet")
    assert_clean(read(save(TALL.to_csv()), labels=labels))


def test_a_column_of_lists_is_named(save):
    data = save(WIDE.assign(peaks=[[1.0, 2.0]] * 6).to_parquet())
    with pytest.raises(ValueError, match=r"column 'peaks' holds lists.*with ignore"):
        read(data, target="Diagnosis")
    assert_clean(read(data, target="Diagnosis", ignore="peaks"))


def test_narrow_features_keep_their_type_and_round_nothing_beside_them(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(np.eye(3, dtype=np.int8), columns=["a", "b", "c"])
    frame.assign(y=[0.1, 0.2, 1e300], z=[5, 6, 7]).to_parquet(tmp_path / "a.parquet")
    study = read(tmp_path / "a.parquet", target="y", ignore="z")
    assert (study.X.dtype, list(study.y)) == (np.int8, [0.1, 0.2, 1e300])
    assert read(tmp_path / "a.parquet", target="z").X[:, 3].tolist() == [0.1, 0.2, 1e300]


@pytest.mark.parametrize(
    "grade",
    [
        ["low", "high", "3", "low", "high", "low"],
        pd.Categorical(["low", "high", "3", "low", "high", "low"]),
        pd.Categorical(["1", "2", "3", "3a", "1", "2"]),
    ],
)
def test_categories_are_text_though_some_are_numbers(save, grade):
    study = read(save(WIDE.assign(grade=grade).to_parquet()), target="Diagnosis")
    assert_clean(study)
    assert list(study.annotations["grade"]) == list(grade)


def test_categories_that_are_all_numbers_are_a_feature(save):
    data = save(WIDE.assign(dose=pd.Categorical(list("125125"))).to_parquet())
    assert read(data, target="Diagnosis").X[:, -1].tolist() == [1, 2, 5, 1, 2, 5]
