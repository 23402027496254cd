"""What a first-order method carries from one round to the next, and what it offers after each."""

from dataclasses import dataclass

from gpufs.backends.interface import Array


@dataclass
class Iterate:
    primal: Array  # (groups, problems, 1 + k)
    dual: Array  # (groups, problems, samples)
    step: Array  # (groups, problems): the method's own step size, starting at 1


@dataclass(frozen=True)
class Candidate:
    primal: Array
    dual: Array
    is_vertex: bool = False
