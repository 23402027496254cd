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
