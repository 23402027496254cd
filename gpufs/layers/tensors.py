"""Checking tensors, and lining up their batch axes."""

from collections.abc import Mapping
from typing import Any

import torch


def floating(name: str, value: Any, n_axes: int, like: torch.Tensor | None = None) -> torch.Tensor:
    """Return an argument as a finite floating-point tensor, whose last `n_axes` are one problem's.

    With `like`, numbers and arrays are converted and put on its device. Without, they are refused.
    """
    if like is not None:
        is_floating = torch.is_tensor(value) and value.is_floating_point()
        value = torch.as_tensor(
            value, dtype=None if is_floating else torch.float64, device=like.device
        )
    if not (torch.is_tensor(value) and value.is_floating_point()):
        found = value.dtype if torch.is_tensor(value) else type(value).__name__
        raise TypeError(f"{name} must be a floating-point tensor; got {found}.")
    if value.ndim < n_axes or value.numel() == 0:
        raise ValueError(
            f"{name} must have at least {n_axes} axes, and not be empty; got shape "
            f"{tuple(value.shape)}."
        )
    if not all(torch.isfinite(end) for end in torch.aminmax(value.detach())):
        place = torch.nonzero(~torch.isfinite(value))[0].tolist()
        raise ValueError(f"{name}{place or ''} is NaN or infinite; every entry must be finite.")
    return value


def batch_shape(shapes: Mapping[str, torch.Size]) -> torch.Size:
    """Return the shape to which the arguments' batch axes broadcast, or raise ValueError."""
    try:
        return torch.broadcast_shapes(*shapes.values())
    except RuntimeError:
        found = ", ".join(f"{name} has {tuple(shape)}" for name, shape in shapes.items())
        raise ValueError(f"The batch axes do not broadcast: {found}.") from None


def flat(tensor: torch.Tensor, batch: torch.Size, n_axes: int) -> torch.Tensor:
    """Broadcast a tensor's leading axes to `batch`, and flatten them into one."""
    own = tensor.shape[tensor.ndim - n_axes :]
    return tensor.expand((*batch, *own)).reshape(-1, *own)
