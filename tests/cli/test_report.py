"""What `select` and the report say of each feature, and of held-out samples. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC

import gpufs
from gpufs.inference import curves
from gpufs.inputs.target import Classes, Survival
from gpufs.report import pictures
from tests import problems
from tests.cli.pages import Page

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

X, Y = problems.study(0, 45, 30)
FRAME = pd.DataFrame(X).add_prefix("g")
CLASSES = np.array([r"$\frac{$", "<b>ill", "_well"])[Y]
REPORT = "sweep a.csv --folds 3 --subsamples 3 --theta 0.5 -k 3 --report r.html"
DAYS = np.random.default_rng(0).exponential(np.exp(-X[:, 0]))
DIED = np.arange(45) % 4 > 0


def test_the_effect_size_is_cohens_d_of_the_highest_class(gpufs_):
    frame = FRAME.assign(flat=1.0, mark=Y == 1).astype(float)
    frame.iloc[::7, :5] = np.nan
    frame.assign(y=CLASSES).to_csv("a.csv", index=False)
    table = gpufs_("select a.csv --target y").table.set_index("feature")
    for name in FRAME:
        highest = frame[name].groupby(CLASSES).mean().idxmax()
        inside, outside = (frame[name][(highest == CLASSES) == side].dropna() for side in (1, 0))
        d = stats.ttest_ind(inside, outside).statistic * np.hypot(
            len(inside) ** -0.5, len(outside) ** -0.5
        )
        assert (table.highest_in[name], table.effect_size[name]) == (highest, pytest.approx(d))
    assert table.loc["flat", ["highest_in", "effect_size"]].isna().all()
    assert (table.highest_in["mark"], np.isnan(table.effect_size["mark"])) == ("<b>ill", True)


def test_the_effect_size_for_a_measurement_is_the_correlation(gpufs_):
    y = FRAME.g1 - FRAME.g2
    FRAME.assign(y=y).to_csv("a.csv", index=False)
    table = gpufs_("select a.csv --target y").table.set_index("feature")
    assert_allclose(table.effect_size, FRAME.corrwith(y)[table.index], atol=1e-9)
    assert list(table.highest_in[["g1", "g2"]]) == ["high values", "low values"]


def test_the_effect_size_for_survival_is_the_hazard_ratio(gpufs_):
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    FRAME.assign(days=DAYS, died=DIED).to_csv("a.csv", index=False)
    table = gpufs_("select a.csv --time days --event died -k 6").table
    for row in table.itertuples():
        cox = CoxPHSurvivalAnalysis(1.0).fit(
            scale(FRAME[[row.feature]]), Surv.from_arrays(DIED, DAYS)
        )
        assert row.effect_size == pytest.approx(np.exp(cox.coef_[0]), rel=1e-5)
        assert row.highest_in == ("high risk" if cox.coef_[0] > 0 else "low risk")


def test_descriptions_and_classes_stay_text(gpufs_, tmp_path):
    FRAME.assign(y=CLASSES).to_csv("a.csv", index=False)
    described = {name: f"=<script>{name}</script>" for name in FRAME}
    pd.Series(described, name="description").rename_axis("gene").to_csv("genes.csv")
    table = gpufs_("select a.csv --target y --annotate genes.csv").table
    assert list(table.description) == [f"'{described[name]}" for name in table.feature]
    assert "not be overwritten" in gpufs_("select a.csv --annotate genes.csv -o genes.csv").err

    assert gpufs_(f"{REPORT} --target y --annotate genes.csv").status == 0
    page = Page(tmp_path / "r.html")
    assert "script" not in page.tags
    header, *rows = page.tables[0]
    assert header[1:6] == ["feature", "description", "highest in", "effect size", "frequency"]
    assert [row[2] for row in rows] == [described[row[1]] for row in rows]
    assert {row[3] for row in rows} <= set(CLASSES)


def test_the_confusion_matrix_is_of_held_out_predictions(gpufs_, tmp_path):
    FRAME.assign(y=CLASSES).to_csv("a.csv", index=False)
    gpufs_(f"{REPORT} --target y")
    model = make_pipeline(gpufs.QPFS(3, theta=0.5), StandardScaler(), LinearSVC(tol=1e-8))
    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    expected = confusion_matrix(CLASSES, cross_val_predict(model, X, CLASSES, cv=cv))
    page = Page(tmp_path / "r.html")
    header, *rows = page.tables[1]
    assert header[1:4] == [row[0] for row in rows] == sorted(set(CLASSES))
    assert [[int(cell.replace("·", "0")) for cell in row[1:4]] for row in rows] == expected.tolist()
    assert {"ROC curves", "A heat map of the chosen features"} < set(page.alts)


@pytest.mark.parametrize(
    ("flags", "picture"),
    [
        ("--time days --event died", "Kaplan-Meier curves by predicted risk"),
        ("--target g0 --groups patient", "Predicted against observed values"),
    ],
)
def test_other_targets_have_their_own_picture(gpufs_, tmp_path, flags, picture):
    FRAME.assign(days=DAYS, died=DIED, patient=np.arange(45) // 3).to_csv("a.csv", index=False)
    assert gpufs_(f"{REPORT} {flags}").status == 0
    assert picture in Page(tmp_path / "r.html").alts


def test_a_discriminant_without_features_has_a_report_but_no_signature(gpufs_, tmp_path):
    FRAME.assign(y=Y).to_csv("a.csv", index=False)
    flags = "--method l1svm --C 0.0001 --subsamples 2 --report r.html --save s.json"
    outcome = gpufs_(f"sweep a.csv --target y {flags}")
    assert (outcome.status, "chose no features" in outcome.err) == (2, True)
    assert "no better than chance" in Page(tmp_path / "r.html").text
    assert outcome.out.startswith("C,")


def test_the_curves_are_kaplan_and_meiers_and_the_areas_scikit_learns():
    from sksurv.nonparametric import kaplan_meier_estimator

    risks = X[:, 0]
    ax = Figure().subplots()
    is_high = risks > np.median(risks)
    halves = [Survival(DAYS[members], DIED[members]) for members in (~is_high, is_high)]
    pictures.kaplan_meier(ax, [curves.kaplan_meier(half, "") for half in halves])
    for line, members in zip(ax.lines[::2], (~is_high, is_high), strict=True):
        expected = kaplan_meier_estimator(DIED[members], DAYS[members])
        assert_allclose(line.get_xydata()[1:].T, expected, atol=1e-12)

    ax = Figure().subplots()
    pictures.roc_curves(ax, curves.roc_curves(Classes(Y, np.array([*"abc"])), X[:, :3]))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        f"{name}: AUC {roc_auc_score(k == Y, X[:, k]):.2f}" for k, name in enumerate("abc")
    ]
