"""Small things that every layer uses. They import no other layer of gpufs."""
