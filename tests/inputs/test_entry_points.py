"""Input that every entry point must treat alike: named containers, and faults in y or in X."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest

import gpufs
from tests import problems

NAMES = [f"gene{k}" for k in range(12)]
IDS = [f"patient{k}" for k in range(30)]

SELECTORS = {
    "QPFS": gpufs.QPFS(3),
    "QPFS, signed": gpufs.QPFS(3, measure="signed_correlation"),
    "JMI": gpufs.JMI(3),
    "MRMR": gpufs.MRMR(3),
    "QPFSCV": gpufs.QPFSCV(2, thetas=[0.5], n_features=[3]),
    "L1SVC": gpufs.L1SVC(0.2),
    "L1SVC, imputing": gpufs.L1SVC(0.2, impute=True),
    "L1SVCCV": gpufs.L1SVCCV(2, Cs=[0.2, 0.5]),
    "StabilitySelection": gpufs.StabilitySelection(
        gpufs.MRMR(3), n_subsamples=3, n_features_to_select=3
    ),
}


def fitting(selector):
    return lambda X, y: clone(selector).fit(X, y).order_


def curve_of(selector):
    return lambda X, y: gpufs.error_curve(selector, X, y, n_features=[2], cv=2).errors


# Each maps X and y to an array that depends on both.
ENTRY_POINTS = {
    **{name: fitting(selector) for name, selector in SELECTORS.items()},
    "mutual_info": gpufs.mutual_info,
    "qpfs_path": lambda X, y: gpufs.qpfs_path(X, y, cv=2).order,
    "l1svm_path": lambda X, y: gpufs.l1svm_path(X, y, [0.2], cv=2).objective,
    "l1svm_bounds": lambda X, y: gpufs.l1svm_bounds(X, y).C_min,
    "error_curve": curve_of(gpufs.QPFS()),
    "error_curve of another selector": curve_of(SelectKBest()),
    "evaluate": lambda X, y: gpufs.evaluate(gpufs.QPFS(3), X, y, cv=2).decisions,
    "compare": lambda X, y: gpufs.compare({"a": gpufs.QPFS()}, X, y, cv=2).scores["univariate"],
    "Signature": lambda X, y: gpufs.Signature(gpufs.QPFS(3)).fit(X, y).decision_function(X),
}
entry_points = pytest.mark.parametrize("run", ENTRY_POINTS.values(), ids=ENTRY_POINTS)
selectors = pytest.mark.parametrize("selector", SELECTORS.values(), ids=SELECTORS)


def as_anndata(X, names=NAMES):
    anndata = pytest.importorskip("anndata")
    return anndata.AnnData(X, obs=pd.DataFrame(index=IDS), var=pd.DataFrame(index=names))


def as_arrow(X, names=NAMES):
    return pytest.importorskip("pyarrow").table(list(X.T), names=names)


CONTAINERS = {
    "AnnData": as_anndata,
    "sparse AnnData": lambda X, names=NAMES: as_anndata(sparse.csr_matrix(X), names),
    "Table": as_arrow,
    "RecordBatch": lambda X, names=NAMES: as_arrow(X, names).to_batches()[0],
}


@pytest.fixture
def study():
    return problems.study(0, 30, 12, n_classes=2)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@entry_points
@pytest.mark.parametrize("container", ["sparse AnnData", "Table"])
def test_anndata_and_arrow_give_what_their_values_give(study, run, container):
    X, y = study
    assert_allclose(run(CONTAINERS[container](X), y), run(X, y))


@selectors
@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_anndata_and_arrow_keep_their_names(study, selector, hold):
    X, y = study
    fitted = clone(selector).fit(hold(X), y)
    kept = fitted.get_support(indices=True)
    assert fitted.get_feature_names_out().tolist() == [NAMES[k] for k in kept]
    assert_array_equal(dense(fitted.transform(hold(X))), X[:, kept])
    assert_array_equal(fitted.transform(pd.DataFrame(X, columns=NAMES)), X[:, kept])
    with pytest.raises(ValueError, match="feature names should match"):
        getattr(fitted, "predict", fitted.transform)(hold(X, NAMES[::-1]))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_their_names_may_repeat(study, hold):
    X, y = study
    held = hold(X, NAMES[:6] * 2)
    fitted = gpufs.QPFS(12).fit(held, y)
    assert fitted.get_feature_names_out().tolist() == NAMES[:6] * 2
    assert_array_equal(dense(fitted.transform(held)), X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_view_or_a_backed_anndata_is_read(study, tmp_path, form):
    X, y = study
    data = as_anndata(form(X))
    assert_array_equal(
        gpufs.mutual_info(data[:20, 2:], y[:20]), gpufs.mutual_info(X[:20, 2:], y[:20])
    )
    data.write_h5ad(tmp_path / "study.h5ad")
    backed = pytest.importorskip("anndata").read_h5ad(tmp_path / "study.h5ad", backed="r")
    for _ in range(2):  # the first reading must leave the file open
        assert_array_equal(gpufs.mutual_info(backed, y), gpufs.mutual_info(X, y))
    assert backed.file.is_open
    backed.file.close()


def test_a_frame_from_anndata_has_the_names_of_its_cells(study):
    X, y = study
    found = gpufs.QPFS(12).set_output(transform="pandas").fit_transform(as_anndata(X), y)
    pd.testing.assert_frame_equal(found, pd.DataFrame(X, index=IDS, columns=NAMES))


def test_an_anndata_without_values_names_its_layers(study):
    X, y = study
    data = pytest.importorskip("anndata").AnnData(layers={"counts": X}, shape=X.shape)
    with pytest.raises(ValueError, match=r"no X, only the layers \['counts'\]"):
        gpufs.QPFS().fit(data, y)


def test_an_arrow_table_has_nulls_for_gaps_and_text_is_located(study):
    pyarrow = pytest.importorskip("pyarrow")
    X, y = study
    X[4, 0] = np.nan
    table = pyarrow.Table.from_pandas(pd.DataFrame(X, index=IDS, columns=NAMES))
    assert_array_equal(gpufs.mutual_info(table, y), gpufs.mutual_info(X, y))
    with pytest.raises(ValueError, match=r"'patient0' in row 0, column 12 \('id'\)"):
        gpufs.mutual_info(as_arrow(X).append_column("id", pyarrow.array(IDS)), y)


@entry_points
def test_y_in_another_order_is_matched_by_position_with_one_warning(study, run):
    X, y = study
    with pytest.warns(UserWarning, match=r"y has .* in another order.*by position") as caught:
        found = run(pd.DataFrame(X, index=IDS), pd.Series(y, index=IDS[::-1]))
    assert len(caught) == 1
    assert_allclose(found, run(X, y))


@pytest.mark.parametrize(
    ("of_X", "of_y", "warns"),
    [
        (IDS, IDS, False),
        (range(30), range(29, -1, -1), True),
        (range(0, 60, 2), range(30), False),  # X was filtered, and y numbered afresh
        (IDS, range(30), False),
        (range(30), pd.MultiIndex.from_arrays([IDS, range(30)]), False),
        (IDS, [*IDS[1:], "another"], True),  # as a fold of a shuffled y has them
        (IDS[:15] * 2, sorted(IDS[:15] * 2), True),
    ],
)
def test_only_an_index_that_shows_another_order_is_warned_of(study, recwarn, of_X, of_y, warns):
    X, y = study
    gpufs.mutual_info(pd.DataFrame(X, index=of_X), pd.Series(y, index=of_y))
    assert len(recwarn) == warns


def test_groups_anndata_and_scoring_are_checked_for_their_order_too(study):
    X, y = study
    data, reversed_y = as_anndata(X), pd.Series(y, index=IDS[::-1])
    with pytest.warns(UserWarning, match="groups has .* in another order"):
        gpufs.qpfs_path(data, y, cv=2, groups=pd.Series(np.arange(30) % 5, index=IDS[::-1]))
    with pytest.warns(UserWarning, match="y has .* in another order"):
        gpufs.L1SVC().fit(data, y).score(data, reversed_y)


@entry_points
@pytest.mark.parametrize("labels", [["a", "b", "c"], list("abcdefgh")], ids=len)
def test_a_class_for_every_row_is_an_error(study, run, labels):
    with pytest.raises(ValueError, match=f"different label in each of its {len(labels)} rows"):
        run(study[0][: len(labels)], labels)


def test_whole_numbers_that_never_repeat_may_be_declared_measurements(study):
    X, y = study[0][:3], [0, 1, 2]
    for target in ("auto", "classes"):
        with pytest.raises(ValueError, match=r"different label.*target='continuous'"):
            gpufs.QPFS(target=target).fit(X, y)
    selector = gpufs.QPFS(target="continuous", measure="correlation").fit(X, y)
    assert_allclose(selector.relevance_, np.abs(np.corrcoef(X.T, y)[-1, :-1]))


@entry_points
def test_a_structured_target_that_is_not_survival_is_an_error(study, run):
    X, y = study
    with pytest.raises(ValueError, match="structured array"):
        run(X, np.rec.fromarrays([y + 0.5, np.arange(30) % 3]))


@selectors
@pytest.mark.parametrize("form", ["array", "sparse", "frame", "frame in and out"])
def test_infinity_in_transform_is_an_error(study, selector, form):
    X, y = study
    hold = {"array": np.asarray, "sparse": sparse.csr_array}.get(form, pd.DataFrame)
    fitted = clone(selector).fit(hold(X), y)
    if form == "frame in and out":
        fitted.set_output(transform="pandas")
    X[2, 7] = -np.inf
    with pytest.raises(ValueError, match="infinity in row 2, column 7"):
        fitted.transform(hold(X))


def test_transform_still_selects_from_a_row_of_names(study):
    selector = gpufs.QPFS(3).fit(*study)
    expected = [NAMES[k] for k in sorted(selector.order_[:3])]
    assert selector.transform([NAMES]).tolist() == [expected]
