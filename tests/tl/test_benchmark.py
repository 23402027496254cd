"""The logic of `python -m benchmarks panel`. Nothing here is timed."""

import numpy as np

from benchmarks import panel, studies
from tests.tl import cells


def test_classes_take_turns_and_a_gene_counts_once():
    rows = [("a", "b", "a"), ("c", "a", "d"), ("e", "f", "g")]
    assert panel.take_turns(rows, 5) == ["a", "b", "c", "d", "e"]


def test_selection_is_inside_each_fold_so_noise_gives_chance(monkeypatch):
    monkeypatch.setattr(panel, "METHODS", {"gpufs": panel.gpufs_panel})
    X = np.random.default_rng(0).random((90, 2000))
    errors = panel.errors(cells.annotated(X, np.tile(["a", "b"], 45), np.asarray), seed=0)
    assert errors["gpufs"].shape == (3,)
    assert errors["gpufs"].min() > 35


def test_it_is_left_out_without_the_data_or_scanpy(monkeypatch, capsys):
    monkeypatch.delenv("GPUFS_DATA", raising=False)
    panel.main()
    assert "GPUFS_DATA is not set" in capsys.readouterr().out
    monkeypatch.setenv("GPUFS_DATA", ".")
    monkeypatch.setattr(panel, "find_spec", lambda name: None)
    panel.main()
    assert "scanpy is not installed" in capsys.readouterr().out


def test_the_cells_load_as_sparse_counts(data_folder):
    X, y = studies.load_cells()
    assert (X.format, X.dtype, X.shape) == ("csr", np.float32, (3774, 16791))
    assert (len(y), len(set(y))) == (3774, 10)


def test_a_synthetic_donor_raises_its_own_genes_and_no_others():
    X, y = cells.synthetic()
    own_genes = np.arange(10).reshape(5, 2)
    changed = panel.with_donors(cells.annotated(X, y), own_genes, 1.0, np.random.default_rng(0))
    donors = changed.obs["donor"].to_numpy()
    assert len(set(zip(y, donors, strict=True))) == len(set(donors)) == 3
    folds = np.where(np.arange(cells.N_GENES) // 2 == donors[:, None], 10, 1)
    np.testing.assert_allclose(np.expm1(changed.X.toarray()), folds * np.expm1(X), rtol=1e-5)
