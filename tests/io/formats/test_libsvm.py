import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_keeps_its_own_indices(tmp_path, first):
    (file := tmp_path / "data").write_text(f"+1 {first}:0.5 3:2\n-1 2:1\n")
    study = read(file)
    assert dict(zip(study.feature_names, study.X.toarray()[0], strict=True))["3"] == 2
    assert (study.feature_names[0], list(study.y)) == (str(first), [1, -1])
    file.write_text("1 1:2\n1 1:x\n")
    with pytest.raises(ValueError, match="line 2 is not"):
        read(file)


def test_libsvm_is_known_below_comments_and_rows_of_zeros(save):
    study = read(save("# Written today\n#\n1\n-1 0:2.5 2:3 # last\n", "data.txt"))
    assert_array_equal(study.X.toarray(), [[0, 0, 0], [2.5, 0, 3]])
    assert list(study.y) == [1, -1]
