"""The commands give the same output for a matrix that stays in its file."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("anndata")
pytest.importorskip("dask.array")
pytest.importorskip("zarr")

from tests.inputs import stores

TOO_SMALL = ("--max-size", "400 kB")


@pytest.fixture(params=["h5ad csr", "zarr dense"])
def counts(request, tmp_path, monkeypatch):
    monkeypatch.setattr("gpufs.inputs.stores.BLOCK_BYTES", 300_000)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=90)
    X = rng.poisson(rng.uniform(2, 6, (90, 1)) * (1 + y[:, None] * (np.arange(700) < 6)))
    X[rng.random(X.shape) < 0.01] = 999
    labels = pd.Categorical(np.array(["ill", "well", None])[np.where(np.arange(90) == 4, 2, y)])
    obs = {"status": labels, "age": rng.normal(50, 9, 90), "site": rng.integers(2, size=90)}
    return stores.write(tmp_path, X.astype(float), request.param, **obs)


FLAGS = "--target status --drop-unlabeled --na 999 --transform logcpm --no-progress"


def test_select_gives_the_same_table(gpufs_, counts):
    line = f"select {FLAGS} --method qpfs-signed -k 8 --ignore g2 --keep age --adjust-for site"
    expected, found = gpufs_(line, counts), gpufs_(line, counts, *TOO_SMALL)
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert found.err == expected.err


@pytest.mark.slow
def test_a_study_is_saved_and_predicts_from_the_file(gpufs_, figures, counts):
    def study(*limit):
        line = f"study {FLAGS} -k 5 --folds 2 --subsamples 2 --save signature.json"
        summary = figures(line, counts, *limit)
        return summary, gpufs_("predict signature.json --na 999", counts, *limit).table

    expected, predictions = study()
    found, its_predictions = study(*TOO_SMALL)
    pd.testing.assert_frame_equal(its_predictions, predictions)
    assert found["nested_error"]["mean_error"] == expected["nested_error"]["mean_error"]
    pd.testing.assert_frame_equal(*(pd.DataFrame(each["features"]) for each in (found, expected)))


def test_a_method_that_needs_all_of_the_matrix_names_the_flag(gpufs_, counts):
    outcome = gpufs_(f"select {FLAGS}", counts, *TOO_SMALL)
    assert outcome.status == 2
    assert "--measure signed_correlation reads them in blocks" in outcome.err
    assert "raise --max-size" in outcome.err
