import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gpufs.io import read


def test_a_nominal_attribute_becomes_indicators(tmp_path):
    text = "@relation r\n@attribute a {x,y,z}\n@attribute b {no,yes}\n@attribute c {0,1}\n"
    text += "@data\nz,yes,0\n?,no,1\n"
    (tmp_path / "a.arff").write_text(text)
    study = read(tmp_path / "a.arff")
    assert list(study.feature_names) == ["a=x", "a=y", "a=z", "b"]
    assert_array_equal(study.X, [[0, 0, 1, 1], [np.nan, np.nan, np.nan, 0]])


PLAIN = "@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute class {u,v}\n"
PLAIN += "@data\n1.5,2,u\n3,4,v\n"


def write(attributes, rows):
    header = "".join(f"@attribute {attribute}\n" for attribute in attributes)
    return f"@relation r\n{header}@data\n" + "\n".join(rows)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{u,v}", "{u, v} % judged on day 30"),
        ("a numeric", "a integer [0,9]"),
        ("@attribute b numeric", '@ATTRIBUTE\t"b"\tREAL (0.0, 9.0)'),
        ("class {", "class{"),
        ("2,u", "2,u,{5}"),
        ("2,u", "2,'u' % it's the first"),
        ("1.5,2,u", "1.5\t2\tu"),
        ("1.5,2,u", "1.5 2 u"),
        ("1.5,2,u", "1.5, 2, u,"),
        ("1.5,2,u", "{0 1.5, 1 2}, {0.5}"),
    ],
)
def test_what_weka_takes_is_read(save, old, new):
    study = read(save(PLAIN.replace(old, new), "a.arff"))
    assert_array_equal(sparse.csr_array(study.X).toarray(), [[1.5, 2], [3, 4]])
    assert (list(study.feature_names), list(study.y)) == (["a", "b"], ["u", "v"])


def test_escapes_dates_and_unquoted_spaces(save):
    attributes = [r"'3\'UTR 5%' real", '"seen on" date "yyyy-MM-dd"', "grade {very low,high}"]
    study = read(save(write(attributes, ["1.5,2021-03-04,very low", "2,2021-03-04,high"])))
    assert (list(study.feature_names), list(study.y)) == (["3'UTR 5%"], ["very low", "high"])
    assert list(study.annotations["seen on"]) == ["2021-03-04"] * 2


@pytest.mark.parametrize("ids", ["sample string", "sample {m1,m2,m3,m4,m5}"])
def test_a_label_file_is_joined_by_id_and_costs_no_feature(save, ids):
    data = save(write([ids, "g1 real", "g2 real"], [f"m{k},{k}.5,7" for k in range(1, 6)]))
    study = read(data, labels=save("id,y\nm5,b\nm4,b\nm3,b\nm2,a\nm1,a", "labels.csv"))
    assert (list(study.feature_names), list(study.y)) == (["g1", "g2"], list("aabbb"))


def test_ids_and_labels_are_no_features(save):
    attributes = ["ID numeric", "g real", "status {a,b,c}", "outcome {x,y}"]
    data = save(write(attributes, ["4,1.5,a,x", "9,2.5,b,y"]))
    study = read(data, labels=save("ID,status\n9,b\n4,a\n", "labels.csv"))
    assert (list(study.feature_names), list(study.y)) == (["g"], ["a", "b"])
    assert "'status', 'outcome'" in " ".join(study.notes)


def test_a_sparse_row_leaves_out_zeros_and_first_values(save):
    attributes = ["g real", "dose {5,10}", "site {x,y,z}", "class {u,v}"]
    study = read(save(write(attributes, ["{}", "{0 1.5,1 10,2 z,3 v}", "{0 ?}"])))
    expected = [[0, 5, 1, 0, 0], [1.5, 10, 0, 0, 1], [np.nan, 5, 1, 0, 0]]
    assert_array_equal(study.X.toarray(), expected)
    assert list(study.y) == ["u", "v", "u"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4,v", "4,w", "line 7: 'class' has 'w', but declares 'u', 'v'"),
        ("3,4,v", "3,v", "line 7: it has 2 values, but there are 3"),
        ("3,4,v", "{3 1}", "line 7: '3 1' is not"),
        ("b numeric", "a numeric", "line 3 needs a name of its own"),
        ("b numeric", "b relational", "line 3: .*'relational'"),
    ],
)
def test_a_fault_is_located(save, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(save(PLAIN.replace(old, new)))


def test_counts_of_a_word_are_no_ids(save):
    attributes = ["patient numeric", "name numeric", "class {u,v}"]
    study = read(save(write(attributes, ["{0 2}", "{1 1,2 v}", "{}"])))
    assert_array_equal(study.X.toarray(), [[2, 0], [0, 1], [0, 0]])


def test_the_class_of_wekas_text_filters_comes_first(save):
    attributes = ["@@class@@ {neg,pos}", "good numeric", "bad numeric"]
    study = read(save(write(attributes, ["{2 1}", "{0 pos,1 3}"])))
    assert (list(study.feature_names), list(study.y)) == (["good", "bad"], ["neg", "pos"])


def test_an_attribute_of_one_value_marks_its_presence(save):
    study = read(save(write(["milk {t}", "class {u,v}"], ["t,u", "?,v"])))
    assert_array_equal(study.X, [[1], [np.nan]])
