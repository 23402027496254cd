"""A segment of the non-negative lasso path: minimise ½βᵀQβ − sᵀβ + λ·Σβ over β ≥ 0 as λ falls.

With the support A fixed, β_A = Q_AA⁻¹(s_A − λ), and any other feature has the slack
λ + (Qβ − s)ⱼ ≥ 0. So each feature has one quantity that is linear in λ and must not be negative.
The first to reach 0 makes a breakpoint, where that feature leaves or enters. Among ties the lowest
index goes first, which cannot cycle (Murty's rule).

The support is held as a square root of its inverse, RᵀR = Q_AA⁻¹, together with F = R·Q[A, :],
v = R·s_A and u = R·1. Then β = Rᵀ(v − λu) and Qβ = Fᵀ(v − λu). An entry adds one row to all four,
by Gram-Schmidt. An exit reflects the rows so that only the last involves that feature, and drops
that row.

A member's sⱼ is taken as (Qβ)ⱼ + λ where it joins, which keeps β continuous. A near-copy of a
member can join late, with a slack just below 0. With its true sⱼ, the weights would jump by that
slack over a tiny pivot. This way the path is exact for an s that is off by no more than the slack.
"""

import numpy as np

from gpufs.backends.interface import (
    LAST_PENALTY,
    LEAST_LASSO_PIVOT,
    LEAST_RATE,
    PIVOTS_PER_FEATURE,
    SAME_PENALTY,
    LassoSegment,
)


def walk_lasso(
    Q: np.ndarray,
    relevance: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    n_breakpoints: int,
) -> LassoSegment:
    segment = LassoSegment(
        penalties=np.repeat(penalties[:, None], n_breakpoints, axis=1),
        weights=np.repeat(weights[:, None], n_breakpoints, axis=1),
    )
    for fold in np.flatnonzero(penalties > 0):
        support = _Support(Q[fold], relevance[fold])
        for feature in np.flatnonzero(weights[fold] > 0).tolist():
            support.add(feature, Q[fold, feature] @ weights[fold] + penalties[fold])
        _walk(support, segment.penalties[fold], segment.weights[fold])
    return segment


def _walk(support: "_Support", penalties: np.ndarray, weights: np.ndarray) -> None:
    """Overwrite the breakpoints, which all hold the start on entry."""
    n_breakpoints, n_features = weights.shape
    penalty = penalties[0]
    n_found = 0
    for _ in range(n_breakpoints + PIVOTS_PER_FEATURE * n_features):
        at_zero, rate = support.lines()
        shrinks = (rate > LEAST_RATE) & ~support.is_barred
        reaches_zero = np.divide(-at_zero, rate, out=np.zeros(n_features), where=shrinks)
        # A quantity within rounding of 0 reaches it at this λ, however slowly it shrinks.
        reaches_zero[shrinks & (at_zero + penalty * rate < SAME_PENALTY)] = penalty
        np.minimum(reaches_zero, penalty, out=reaches_zero)
        next_penalty = reaches_zero.max()
        is_due = reaches_zero >= next_penalty - SAME_PENALTY
        is_end = next_penalty < LAST_PENALTY

        if is_end or next_penalty < penalty - SAME_PENALTY:
            penalty = 0.0 if is_end else next_penalty
            stays = support.is_member if is_end else support.is_member & ~is_due
            weight = at_zero + penalty * rate
            penalties[n_found:] = penalty
            weights[n_found:] = np.where(stays & (weight > SAME_PENALTY), weight, 0.0)
            n_found += 1
            if is_end or n_found == n_breakpoints:
                return

        feature = int(is_due.argmax())
        if support.is_member[feature]:
            support.remove(feature)
        else:
            slack = at_zero[feature] + penalty * rate[feature]
            support.add(feature, support.relevance[feature] + slack)


class _Support:
    """The factors of the support. Each of `rows` holds a row of F, of R, of v and of u."""

    def __init__(self, Q: np.ndarray, relevance: np.ndarray) -> None:
        m = len(Q)
        self._Q = Q
        self.relevance = relevance
        self._rows = np.empty((m, 2 * m + 2))
        self._size = 0
        self.is_member = np.zeros(m, bool)
        self.is_barred = relevance == -np.inf

    def lines(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each member's weight and each other feature's slack at λ = 0, and their slopes."""
        m = len(self._Q)
        rows = self._rows[: self._size]
        by_v, by_u = rows[:, -2:].T @ rows[:, :-2]
        at_zero = np.where(self.is_member, by_v[m:], by_v[:m] - self.relevance)
        return at_zero, np.where(self.is_member, -by_u[m:], 1 - by_u[:m])

    def add(self, feature: int, relevance: float) -> None:
        """Let a feature in, or bar it if the members span it."""
        m = len(self._Q)
        rows = self._rows[: self._size]
        row = np.concatenate([self._Q[feature], np.zeros(m), [relevance, 1.0]])
        row[m + feature] = 1.0
        row -= rows[:, feature] @ rows
        if row[feature] < LEAST_LASSO_PIVOT:
            self.is_barred[feature] = True
            return
        self._rows[self._size] = row / np.sqrt(row[feature])
        self._size += 1
        self.is_member[feature] = True

    def remove(self, feature: int) -> None:
        m = len(self._Q)
        rows = self._rows[: self._size]
        normal = rows[:, m + feature].copy()
        normal[-1] += np.copysign(np.linalg.norm(normal), normal[-1])
        rows -= np.outer(normal * (2 / (normal @ normal)), normal @ rows)
        rows[:, m + feature] = 0.0
        self._size -= 1
        self.is_member[feature] = False
        self.is_barred = self.relevance == -np.inf  # the span has shrunk
