"""Both selection problems as PyTorch modules, with gradients. They need the `layers` extra."""

try:
    from gpufs.layers.l1svm import L1SVMLayer
    from gpufs.layers.qpfs import QPFSLayer
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ImportError(
        "gpufs.layers needs gpufs's `layers` extra: pip install torch cvxpylayers"
    ) from None

__all__ = ["L1SVMLayer", "QPFSLayer"]
