"""Tools for AnnData, in the manner of `scanpy.tl`. They import neither anndata nor scanpy."""

from gpufs.tl.select import select_genes

__all__ = ["select_genes"]
