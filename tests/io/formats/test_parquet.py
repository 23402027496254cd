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
    with pytest.raises(ValueError, match=r"column 'peaks' holds lists.*--ignore"):
        read(data, target="Diagnosis")
    assert_clean(read(data, target="Diagnosis", ignore="peaks"))


def test_narrow_features_keep_their_type_and_round_nothing_beside_them(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(np.eye(3, dtype=np.int8), columns=["a", "b", "c"])
    frame.assign(y=[0.1, 0.2, 1e300], z=[5, 6, 7]).to_parquet(tmp_path / "a.parquet")
    study = read(tmp_path / "a.parquet", target="y", ignore="z")
    assert (study.X.dtype, list(study.y)) == (np.int8, [0.1, 0.2, 1e300])
    assert read(tmp_path / "a.parquet", target="z").X[:, 3].tolist() == [0.1, 0.2, 1e300]
