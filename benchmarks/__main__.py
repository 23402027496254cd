"""Run every comparison, on whatever back ends and peers are present."""

import argparse
import json
import os
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks import peers
from benchmarks.compare import compare, print_rows
from benchmarks.measuring import machine, print_machine

_WIDE = ["synthetic", "colon", "gordon"]
_DATA = {
    "matrix": _WIDE,
    "mrmr": _WIDE,
    "jmi": ["synthetic", "srbct", "gordon"],  # Colon has copies, which praznik picks
    "signed": ["synthetic"],
    "sparse": ["pcmac"],
    "sweep": _WIDE,
    "curve": ["gcm_desouto_1363"],
    "search": ["gcm_desouto_1363"],
    "scoring": ["synthetic", "gcm_desouto_1363", "madelon", "pcmac"],
    "l1": ["colon", "golub", "arcene"],
    "l1-classes": ["synthetic"],
    "l1-tall": ["madelon"],
    "l1-sweep": ["synthetic"],
}
_OTHERS = ["protocol", "report", "permutations", "device", "launches", "floors", "scaling"]
_OTHERS += [
    "growth",
    "large",
    "cells",
    "startup",
    "files",
    "layers",
    "panel",
    "signature",
    "cohorts",
    "l1_release",
    "atlas",
    "genotypes",
]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"of {', '.join([*_DATA, *_OTHERS])} (default: all)"
    )
    parser.add_argument("--data", nargs="+", help="synthetic, or names of .npz files in GPUFS_DATA")
    parser.add_argument("--skip", nargs="+", default=[], help="contenders with this in their name")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--json", type=Path, help="record the comparisons here too")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*_DATA, *_OTHERS}:
        parser.error(f"there is no part {unknown.pop()!r}")

    print_machine()
    record = {"machine": machine() | {"praznik": peers.r_package_version("praznik")}}
    rows = []
    for part in options.parts or [*_DATA, *_OTHERS]:
        if part == "layers" and find_spec("cvxpylayers") is None:
            print("layers: left out, since its extra is not installed.")
        elif part.startswith("l1") and find_spec("highspy") is None:
            print(f"{part}: left out, since highspy is not installed.")
            continue
        elif part in _OTHERS:
            import_module(f"benchmarks.{part}").main()
        for data in options.data or _DATA[part] if part in _DATA else []:
            if data != "synthetic" and "GPUFS_DATA" not in os.environ:
                print(f"{part} on {data}: left out, since GPUFS_DATA is not set.")
                continue
            print_rows(found := compare(part, data, options.repeats, options.skip))
            rows += found
            if options.json:
                options.json.write_text(
                    json.dumps(record | {"rows": list(map(asdict, rows))}, indent=1)
                )
    return int(not all(row.agrees for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
