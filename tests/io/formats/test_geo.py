import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read


def series(*characteristics, summary=b"none"):
    rows = ['!Sample_title\t"one"\t"two"\t"three"']
    rows += [
        "\t".join(["!Sample_characteristics_ch1", *(f'"{cell}"' for cell in cells)])
        for cells in characteristics
    ]
    rows += ["!series_matrix_table_begin", "ID_REF\tG1\tG2\tG3", "p\t1\tNull\t3"]
    text = "\n".join([*rows, "!series_matrix_table_end"])
    return b'!Series_summary\t"' + summary + b'"\n' + text.encode()


def test_a_repeated_key_is_numbered_and_its_bare_name_asks_which(save):
    data = save(
        series(["agent: a", "agent: b", "agent: a"], ["agent: 1h", "agent: 1h", "agent: 2h"])
    )
    assert list(read(data, target="agent (1)").y) == ["a", "b", "a"]
    assert list(read(data, target="agent (2)").y) == ["1h", "1h", "2h"]
    with pytest.raises(ValueError, match=r"could be 'agent \(1\)', 'agent \(2\)'"):
        read(data, target="agent")


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (series(["State: a", "state: b", "STATE: a"]), "state"),
        (series(["state: a\r", "state: b\r", "state: a\n"]), "state"),
        (series(["state: a", "state: b", "state: a"], summary=b"2 \xb5l \xe2\x80\x9d"), "state"),
        (series(["skin"] * 3, ["a", "b", "a"]), "characteristics_ch1"),
        (series(["x", "x", "y"], ["a", "b", "a"]), "characteristics_ch1 (2)"),
    ],
)
def test_every_characteristic_can_be_the_target(save, text, target):
    study = read(save(text), target=target)
    assert list(study.y) == ["a", "b", "a"]
    assert_array_equal(study.X, [[1], [np.nan], [3]])


def test_a_label_file_may_name_the_samples_by_title(save):
    study = read(save(series()), labels=save("name,y\nthree,b\none,a\ntwo,a\n", "labels.csv"))
    assert list(study.y) == ["a", "a", "b"]
