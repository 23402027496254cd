"""Compiles CUDA source with emulator.h, and launches its kernels on NumPy arrays."""

import ctypes
import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np

HEADER = Path(__file__).with_name("emulator.h")
BUILD = Path(__file__).parents[2] / "build" / "emulator"
COMPILER = shutil.which(os.environ.get("CXX", "c++"))

FLAGS = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off"]
FLAGS += ["-Wall", "-Werror", "-Wno-unknown-pragmas", "-Wno-unused-function"]
FLAGS += ["-mpopcnt"] if platform.machine() == "x86_64" else []
# Fibers confuse the sanitizer's view of the stack. The heap and shared memory are what matter.
SANITIZE = ["-fsanitize=address", "--param=asan-stack=0", "-g"]

ENTRY = """
extern "C" __attribute__((visibility("default"))) const char* launch_{number}(
    unsigned blocks, int threads, int count, void** arguments, const int* types) {{
    return emulator::launch(&{kernel}, blocks, threads, count, arguments, types);
}}
"""


class Module:
    def __init__(self, source, options, kernels, flags=()):
        self.kernels = list(kernels)
        entries = (ENTRY.format(number=k, kernel=name) for k, name in enumerate(self.kernels))
        text = HEADER.read_text() + source + "".join(entries)
        options = [o.replace("--std", "-std") for o in options if o != "--fmad=false"]
        # PyDLL keeps the GIL, and so keeps two threads out of the emulator's static state.
        self.library = ctypes.PyDLL(str(build(text, [*FLAGS, *options, *flags])))

    def launch(self, kernel, n_blocks, n_threads, arguments):
        """Arguments are C-contiguous arrays, passed as pointers, and NumPy scalars."""
        is_array = [isinstance(argument, np.ndarray) for argument in arguments]
        cells = [
            np.array(argument.ctypes.data if pointer else argument)
            for argument, pointer in zip(arguments, is_array, strict=True)
        ]
        addresses = np.array([cell.ctypes.data for cell in cells], np.uintp)
        types = np.array(
            [
                pointer << 16 | ord(argument.dtype.kind) << 8 | argument.dtype.itemsize
                for argument, pointer in zip(arguments, is_array, strict=True)
            ],
            np.intc,
        )
        entry = self.library[f"launch_{self.kernels.index(kernel)}"]
        entry.restype = ctypes.c_char_p
        if error := entry(n_blocks, n_threads, len(cells), addresses.ctypes, types.ctypes):
            raise RuntimeError(f"{kernel}: {error.decode()}")


def build(text, flags):
    digest = hashlib.sha256(repr((text, flags, COMPILER)).encode()).hexdigest()
    library = BUILD / f"{digest[:24]}.so"
    if not library.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")
        command = [COMPILER, *flags, "-x", "c++", "-", "-o", partial]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        partial.replace(library)
    return library
