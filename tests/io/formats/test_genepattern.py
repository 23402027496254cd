""".gct, .res and .cls files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpufs.io import read


def test_the_null_of_gct_is_missing_in_annotations_only(save):
    text = (
        "#1.3\n1\t3\t1\t1\nid\tsymbol\ta\tb\tc\ndose\t-666\t-666\t0.2\t7.5\np\tG\t1\t-666\t#NUM!\n"
    )
    study = read(save(text), target="dose", drop_unlabeled=True, id_column="symbol")
    assert (list(study.y), list(study.feature_names)) == ([0.2, 7.5], ["G"])
    assert_array_equal(study.X, [[-666], [np.nan]])


def test_more_names_than_classes_are_refused(folder, save):
    with pytest.raises(ValueError, match="declares 2 classes but has 3 names"):
        read(folder / "a.gct", labels=save("3 2 1\n# lung cancer normal\n0 1 0\n", "b.cls"))


def test_classes_that_gsea_would_swap_get_a_note(folder, save):
    notes = " ".join(read(folder / "a.gct", labels=folder / "a.cls").notes)
    assert "1 is 'u' (samples 1, 3) and 0 is 'v' (samples 2)" in notes
    in_order = save("3 2 1\n# u v\n0 1 0\n", "b.cls")
    assert "GSEA" not in " ".join(read(folder / "a.gct", labels=in_order).notes)


def test_one_of_several_profiles_is_the_target(folder, save):
    labels = save("#numeric\n#dose\n0.5 1.5 4\n#hours\n1 2 3\n", "b.cls")
    study = read(folder / "a.gct", labels=labels, target="dose")
    assert (list(study.y), list(study.annotations["hours"])) == ([0.5, 1.5, 4], [1, 2, 3])
    with pytest.raises(ValueError, match="with target: 'dose', 'hours'"):
        read(folder / "a.gct", labels=labels)
