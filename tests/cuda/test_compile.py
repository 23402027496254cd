"""Layer 1: NVRTC compiles every kernel for every supported architecture."""

import re

import pytest

from gpufs.backends import cuda_sources


@pytest.fixture(scope="module")
def nvrtc():
    module = pytest.importorskip("cupy_backends.cuda.libs.nvrtc")
    pytest.importorskip("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")
    return module


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize("file", cuda_sources.KERNELS)
def test_kernels_compile_without_warnings_or_spills(nvrtc, file, architecture):
    kernels = cuda_sources.KERNELS[file]
    program = nvrtc.createProgram(cuda_sources.source(file), file, [], [])
    for kernel in kernels:
        nvrtc.addNameExpression(program, kernel)
    options = [*cuda_sources.OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"]
    try:
        nvrtc.compileProgram(program, options)
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    log, cubin = nvrtc.getProgramLog(program), nvrtc.getCUBIN(program)
    assert all(nvrtc.getLoweredName(program, kernel).encode() in cubin for kernel in kernels)
    assert "warning" not in log
    assert re.findall(r"(\d+) bytes spill stores", log) == ["0"] * len(kernels)
    assert all(int(size) <= 48 << 10 for size in re.findall(r"(\d+) bytes smem", log))


def test_every_kernel_in_the_folder_is_listed():
    declared = {
        (path.name, name)
        for path in cuda_sources.folder().glob("*.cu")
        for name in re.findall(r"__global__ void (?:__\w+\([\w, ]+\) )?(\w+)\(", path.read_text())
    }
    listed = {(f, k.partition("<")[0]) for f, names in cuda_sources.KERNELS.items() for k in names}
    assert declared == listed


@pytest.mark.parametrize("file", cuda_sources.KERNELS)
def test_what_the_compiler_sees_is_ascii(file):
    assert cuda_sources.source(file).isascii()
