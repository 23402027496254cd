"""The parametric simplex method, as the primitive `walk` sees it.

It follows, as C grows, the optimum of

    minimise  Σⱼ costⱼ·|vⱼ| + C·Σᵢ max(lowerᵢ·rᵢ, upperᵢ·rᵢ),    r = targets − Av.

The weights v and then the residuals r are the *coordinates*. Each has a kink at zero, where it is
either held (its side is 0) or free to be positive or negative (±1). Each has a *slope*: for a
sample its dual u, and for a weight aⱼᵀu. A free coordinate's slope is the limit of its side, and a
held one's lies between the limits, which are ±cost for a weight and C·lower, C·upper for a sample.

As many weights S are free as samples E are held, and B = A[E, S] is not singular. Then v = B⁻¹·
targets[E] does not depend on C, while the slopes are linear in it. One pivot is:

1. Raise C until the slope of a held coordinate meets a limit, and free it to that side.
2. Move that coordinate, keeping the other held ones at zero, until a free one reaches zero.
3. Hold that one, and update B⁻¹ by rank one.

To make every pivot the same exchange of a row of B, a weight that is freed first joins B with a
row that holds it at zero, and a weight that is held gets such a row and then leaves with it.

Pivots follow slightly perturbed targets, so that no move has length zero and none can cycle. The
exact values of the same vertex are carried along, and only they are reported.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np

from gpufs._utils.arrays import Array

SAME_C = 1e-10  # a smaller relative rise of C counts as zero
LEAST_PIVOT = 1e-9  # relative to the fastest weight of a move
LEAST_WEIGHT = 1e-9  # a smaller exact weight is the rounding of a degenerate vertex


class Outcome(IntEnum):
    """Why `walk` stopped following a path."""

    PAUSED = 0  # it has used its pivots
    STOPPED = 1  # it has reached the C that was asked for
    ENDED = 2  # no slope would ever meet a limit
    STALLED = 3  # rounding left it without a pivot


@dataclass(frozen=True)
class PathProblems:
    """Each group's working set. There are `width` weights and then `samples` residuals."""

    columns: Array  # Aᵀ: (groups, width, samples)
    rows: Array  # A: (groups, samples, width)
    low: Array  # (groups, coordinates): −cost, and then lower
    high: Array  # cost, and then upper; a free coordinate whose limits are equal stays free
    targets: Array  # (groups, 2, samples): perturbed, and exact
    least_rate: Array  # (groups,): a slope that nears its limit more slowly never meets it


@dataclass(frozen=True)
class PathSegment:
    """The part of each path that one call of `walk` covers: where it starts, and what it found.

    The first two axes of each array are (groups, problems), and the comments give any others.
    """

    sides: Array  # in and out (coordinates,) int32
    C: Array  # in and out
    stop: Array  # in: the C at which to stop
    most_free: int  # bounds the number of free weights throughout

    # The rest are outputs.
    outcome: Array  # int32: an Outcome
    n_pivots: Array  # int32
    moves: Array  # (pivots, 3) int32: the coordinate that was freed, its side, and the one held
    trace: Array  # (pivots, 2): C, and Σ cost·|v| after the pivot
    entries: Array  # (2, width): the first C from which a weight was not zero, or inf; its size
    duals: Array  # (1 + pivots, samples), or none: at the start, and after each rise of C
    vertex: Array  # (3, coordinates): at the end, the exact values, the slopes and their rates

    @classmethod
    def start(
        cls,
        xp: Any,
        sides: Array,
        C: Array,
        stop: Array,
        *,
        width: int,
        most_free: int,
        n_pivots: int = 0,
        keep_duals: bool = False,
    ) -> Self:
        """Allocate a segment of up to `n_pivots`. A shorter one repeats its last dual."""
        shape = C.shape
        return cls(
            sides=sides,
            C=C,
            stop=stop,
            most_free=most_free,
            outcome=xp.empty(shape, np.int32),
            n_pivots=xp.empty(shape, np.int32),
            moves=xp.empty((*shape, n_pivots, 3), np.int32),
            trace=xp.empty((*shape, n_pivots, 2)),
            entries=xp.empty((*shape, 2, width)),
            duals=xp.empty((*shape, 1 + n_pivots if keep_duals else 0, sides.shape[2] - width)),
            vertex=xp.empty((*shape, 3, sides.shape[2])),
        )
