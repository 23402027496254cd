"""Small things that every layer uses. They import nothing else from gpufs."""
