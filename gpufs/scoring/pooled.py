"""The loss by which `SignatureCV` chooses, from the held-out decisions of all its folds together.

It is the squared error, the negative log partial likelihood, or for classes the log loss of
softmax(a·D). The slope a ≥ 0 is fitted for each candidate, and turns its decisions D into log odds.
With confounders the loss is adjusted, so that they alone earn nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import Array, chunks
from gpufs.backends.interface import Backend
from gpufs.inputs.target import Classes, Continuous, Survival
from gpufs.resampling.folds import Resampling
from gpufs.scoring.covariates import balancing_weights, basis_of, without_covariates

LOSSES = {
    Classes.kind: "neg_log_loss",
    Continuous.kind: "neg_mean_squared_error",
    Survival.kind: "neg_partial_likelihood_loss",
}

_MAX_STEPS = 100  # about five are usual
_SETTLED = 1e-5  # the last step, as a share of the slope; the error after it is about its square
_ROUGHLY_SETTLED = 1e-3
_MAX_ROUGH_STEPS = 10  # rounding can keep a slope near 0 from settling in float32
_WIDEST_ROUGH_GAP = 1e12  # its square is finite in float32
_NO_SPREAD = 1e-12  # decisions that differ by less tell no class from another
_TEMPORARIES = 16  # more than there are, so that those of a run of candidates stay in cache


@dataclass(frozen=True)
class PooledLoss:
    class_weight: np.ndarray | str | None = None

    def score(self, data: Resampling, decisions: Sequence[Array]) -> tuple[np.ndarray, np.ndarray]:
        """Score each fold's decisions (candidates, test rows, problems), which are on the device.

        Returns the scores (folds, candidates), and the slopes, which are 1 but for classes. A score
        is a fold's part of the loss, negated and scaled so that their mean is the loss for a row.
        """
        backend = backends.current()
        tests = [test for _, test in data.splits]
        tested = data.samples.take(np.concatenate(tests))
        target = tested.target
        weights = np.ones(len(target.values))
        if isinstance(target, Classes):
            weights = target.row_weights(self.class_weight)
        basis = None
        if tested.confounders is not None and isinstance(target, Classes):
            weights *= balancing_weights(target, tested.confounders)
        elif tested.confounders is not None:
            basis = backend.to_device(basis_of(tested.confounders))
        weights /= weights.sum()
        folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        parts = backend.to_device(weights[:, None] * (folds[:, None] == np.arange(len(tests))))

        n_candidates, _, n_problems = decisions[0].shape
        scores = np.empty((len(tests), n_candidates))
        slopes = np.ones(n_candidates)
        n_bytes = 8 * _TEMPORARIES * len(weights) * max(n_problems, 2)
        for run in chunks(n_candidates, n_bytes, backend.TILE_BYTES):
            D = backend.xp.concatenate([of_fold[run] for of_fold in decisions], axis=1)
            if basis is not None:
                D = without_covariates(basis, D)
            if isinstance(target, Classes):
                smoothing = 1 / (len(data.samples) + 2)
                losses, slopes[run] = _log_losses(backend, D, target, weights, smoothing)
            elif isinstance(target, Survival):
                losses = _cox_losses(backend, D[:, :, 0], target)
            else:
                losses = (D[:, :, 0] - backend.to_device(target.values)) ** 2
            scores[:, run] = -len(tests) * backend.to_host(losses @ parts).T
        return scores, slopes


def _cox_losses(backend: Backend, risks: Array, target: Survival) -> Array:
    """Return each event's term of the negative log partial likelihood: (candidates, rows)."""
    xp = backend.xp
    order = np.argsort(-target.values, kind="stable")
    last_at_risk = np.searchsorted(-target.values[order], -target.values, side="right") - 1
    risks = risks - risks.max(axis=1, keepdims=True)
    sums = xp.cumsum(xp.exp(risks).take(backend.to_device(order), axis=1), axis=1)
    at_risk = xp.maximum(sums.take(backend.to_device(last_at_risk), axis=1), np.finfo(float).tiny)
    return (xp.log(at_risk) - risks) * backend.to_device(target.events)


def _log_losses(
    backend: Backend, D: Array, target: Classes, weights: np.ndarray, smoothing: float
) -> tuple[Array, np.ndarray]:
    """Return each row's loss (candidates, rows) at the best slopes, and those.

    A share `smoothing` of each label is spread over all the classes, which keeps the slope finite
    when no row is misclassified.
    """
    xp = backend.xp
    D = xp.ascontiguousarray(D.transpose(2, 0, 1))
    if len(D) == 1:
        D = xp.concatenate([xp.zeros(D.shape), D])
    gaps = D.max(axis=0) - D  # (classes, candidates, rows): how far each class is behind the first
    is_member = np.arange(len(D))[:, None, None] == target.values
    labels = backend.to_device((1 - smoothing) * is_member + smoothing / len(D))
    true_gaps = (labels * gaps).sum(axis=0)
    slopes = _fit_slopes(xp, gaps, true_gaps, backend.to_device(weights))[:, None]
    losses = xp.log(xp.exp(-slopes * gaps).sum(axis=0)) + slopes * true_gaps
    return losses, backend.to_host(slopes)[:, 0]


def _fit_slopes(xp: Any, gaps: Array, true_gaps: Array, weights: Array) -> Array:
    """Find the slopes at which the model expects the mean gap that the true classes have.

    The expected gap falls with the slope, nearly exponentially, so Newton's method is applied to
    its logarithm. A step that leaves the bracket of the root is replaced by halving the bracket.
    """
    wanted = true_gaps @ weights
    has_root = gaps.mean(axis=0) @ weights > wanted + _NO_SPREAD
    wanted = xp.where(has_root, wanted, 1.0)

    def improve(slopes: Array, gaps: Array, settled: float, max_steps: int) -> Array:
        low, high = 0.0, xp.where(has_root, np.inf, 0.0)
        terms = xp.empty(gaps.shape, gaps.dtype)
        for _ in range(max_steps):
            xp.exp(xp.multiply(-slopes[:, None], gaps, out=terms, dtype=gaps.dtype), out=terms)
            total = terms.sum(axis=0)
            terms *= gaps
            means = terms.sum(axis=0) / total
            terms *= gaps
            variance = (terms.sum(axis=0) / total - means * means) @ weights
            expected = xp.maximum(means @ weights, np.finfo(float).tiny)

            is_low = expected >= wanted
            low, high = xp.where(is_low, slopes, low), xp.where(is_low, high, slopes)
            step = xp.log(expected / wanted) * expected / xp.where(variance > 0, variance, np.nan)
            stepped = slopes + step
            is_settled = xp.abs(step) <= settled * slopes  # rounding may put it outside the bracket
            is_inside = (stepped >= low) & (stepped <= high)
            slopes = xp.where(is_inside | is_settled, stepped, (low + high) / 2)
            if (is_settled | ~has_root).all():
                break
        return slopes

    # Single precision is four times as fast, and brings most slopes within one step of the end.
    rough_gaps = xp.minimum(gaps, _WIDEST_ROUGH_GAP).astype(np.float32)
    rough = improve(xp.zeros(len(wanted)), rough_gaps, _ROUGHLY_SETTLED, _MAX_ROUGH_STEPS)
    return improve(rough, gaps, _SETTLED, _MAX_STEPS)
