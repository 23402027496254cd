"""What a first-order method carries from one round to the next."""

from dataclasses import dataclass

from gpufs.backends.interface import Array


@dataclass
class Iterate:
    primal: Array  # (groups, problems, 1 + k)
    dual: Array  # (groups, problems, samples)
    step: Array  # (groups, problems): the method's own step size, starting at 1
