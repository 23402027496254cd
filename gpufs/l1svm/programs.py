"""The linear programs of several groups, in the solvers' units and for C = 1."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gpufs.backends.interface import Array
from gpufs.l1svm.design import Design
from gpufs.l1svm.history import PivotHistory

_BY_GROUP = ("folds", "signs", "lower", "upper")
_BALANCED = 1e-12  # two sides whose weights differ by less than this share weigh the same


@dataclass(frozen=True)
class Programs:
    """A batch of linear programs, one for each group, in the symbols of `gpufs.l1svm`."""

    design: Design
    has_intercept: bool
    folds: Array  # (groups,)
    signs: Array  # y: (groups, samples), ±1
    lower: Array  # (groups, samples)
    upper: Array
    # Empty, or the one history of their exact paths, which every later walk extends.
    walked: list[PivotHistory] = field(default_factory=list, init=False)

    @property
    def xp(self) -> Any:
        return self.design.backend.xp

    @property
    def C_scale(self) -> np.ndarray:
        """The solvers' C divided by the user's, on the host: (groups,)."""
        return self.design.C_scale[self.design.backend.to_host(self.folds)]

    def take(self, groups: Array | slice) -> Self:
        """Return the programs of some groups. They share the design, but not the walked path."""
        return replace(self, **{name: getattr(self, name)[groups] for name in _BY_GROUP})

    def group(self, group: int) -> Self:
        """Return the program of one group, as a batch of one."""
        return self.take(slice(group, group + 1))

    def on_host(self) -> Self:
        """Return the same programs, with every array on the host."""
        if self.xp is np:
            return self
        arrays = {name: self.design.backend.to_host(getattr(self, name)) for name in _BY_GROUP}
        return replace(self, design=self.design.on_host, **arrays)  # type: ignore[arg-type]

    def loss(self, residual: Array) -> Array:
        """Return the summed loss of the residuals (groups, problems, samples), for C = 1."""
        slope = self.xp.where(residual > 0, self.upper[:, None], self.lower[:, None])
        return (slope * residual).sum(axis=2)

    def lone_intercept(self) -> Array:
        """Return the best b for w = 0: the sign of the heavier class, or 0 if neither is."""
        weight = (self.upper - self.lower) * self.has_intercept
        excess = (weight * self.signs).sum(axis=1)
        return self.xp.sign(excess) * (self.xp.abs(excess) > _BALANCED * weight.sum(axis=1))

    def saturated(self) -> Array:
        """Return the dual at C = 1 if every sample is inside the margin: (groups, 1, samples)."""
        return self.xp.where(self.signs > 0, self.upper, self.lower)[:, None]

    def restrict(self, features: Array) -> "WorkingSet":
        """Return the columns and costs of the intercept and of features[g], for each group g."""
        xp, design = self.xp, self.design
        ones = (design.counts[self.folds] > 0)[:, None] * float(self.has_intercept)
        free = xp.full((len(features), 1), 0.0 if self.has_intercept else np.inf)
        return WorkingSet(
            features,
            xp.concatenate([ones, design.columns(self.folds, features)], axis=1),
            xp.concatenate([free, design.cost[self.folds[:, None], features]], axis=1),
        )

    def price(self, dual: Array) -> tuple[Array, Array]:
        """Price every feature: its ratio |aⱼᵀu| / costⱼ is at most 1 where u is feasible.

        Returns the greatest ratio of each problem, and that of each feature: (groups, problems) and
        (groups, features).
        """
        xp, design = self.xp, self.design
        by_problem, by_feature = xp.zeros(dual.shape[:2]), []
        for part, ratio in design.sizes_of_correlations(self.folds, dual, sums_to_zero=False):
            at = self.folds, part
            ratio *= (design.stretch[at] * design.inverse_cost[at])[:, None]
            by_problem = xp.maximum(by_problem, ratio.max(axis=2))
            by_feature.append(ratio.max(axis=1))
        return by_problem, xp.concatenate(by_feature, axis=1)


@dataclass(frozen=True)
class WorkingSet:
    """Some features of each group. A primal vector is b, and then their weights."""

    features: Array  # (groups, k)
    columns: Array  # (groups, 1 + k, samples); the first is the intercept's
    cost: Array  # (groups, 1 + k); +inf holds a weight at zero

    def take(self, groups: Array) -> "WorkingSet":
        return WorkingSet(self.features[groups], self.columns[groups], self.cost[groups])
