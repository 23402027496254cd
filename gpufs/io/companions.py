"""Studies that are several files: a 10x folder, and PLINK's .bed with its .bim and .fam."""

from pathlib import Path

from gpufs._utils.names import listing

_MATRIX = "matrix.mtx"
_LISTS = ("features.tsv", "genes.tsv", "barcodes.tsv")
_AFTER_A_PREFIX = (".bed", _MATRIX, f"_{_MATRIX}")


def find_data_file(path: Path) -> Path:
    """Return the file that holds the matrix.

    `path` may be that file, its folder, the prefix of its name, or the .bim or .fam file beside it.
    """
    if path.is_dir():
        return path if is_zarr(path) else _find_matrix(path)
    if not path.exists():
        return _first_file(path, *(path.name + ending for ending in _AFTER_A_PREFIX)) or path
    if _unpacked(path).suffix not in (".bim", ".fam"):
        return path
    bed = plink_file(path, ".bed")
    if bed is None:
        raise ValueError(
            f"{path.name} holds no genotypes. They would be in {_unpacked(path).stem}.bed, which "
            "is not beside it."
        )
    return bed


def is_zarr(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def list_files(path: Path) -> list[Path]:
    """Return `path`, and every file that reading it may open."""
    data = find_data_file(path)
    files = [path, data, features_file(data), barcodes_file(data)]
    if _unpacked(data).suffix.lower() == ".bed":
        files += [plink_file(data, ".bim"), plink_file(data, ".fam")]
    return [file for file in dict.fromkeys(files) if file]


def plink_file(path: Path, suffix: str) -> Path | None:
    """Return a file such as study.fam, for study.bed."""
    return _first_file(path, _unpacked(path).stem + suffix)


def features_file(matrix: Path) -> Path | None:
    """Return a file such as GSM1_features.tsv.gz or GSM1_genes.tsv, for GSM1_matrix.mtx.gz."""
    return _list_beside(matrix, "features.tsv", "genes.tsv")


def barcodes_file(matrix: Path) -> Path | None:
    return _list_beside(matrix, "barcodes.tsv")


def is_own_list(path: Path, matrix: Path) -> bool:
    """Tell whether a list of genes or barcodes has a 10x matrix's full prefix, so is its alone."""
    prefix, found, _ = matrix.name.rpartition(_MATRIX)
    return bool(found) and _unpacked(path).name in [prefix + name for name in _LISTS]


def _list_beside(matrix: Path, *names: str) -> Path | None:
    """Return the list whose name shares the longest prefix with the matrix's, even an empty one.

    STARsolo puts one features.tsv beside matrix.mtx, UniqueAndMult-EM.mtx and others.
    """
    if ".mtx" not in matrix.name:
        return None
    prefixes = [matrix.name[:length] for length in range(matrix.name.rindex(".mtx"), -1, -1)]
    return _first_file(matrix, *(prefix + name for prefix in prefixes for name in names))


def _find_matrix(folder: Path) -> Path:
    found = _matrices(folder, "")
    if len(found) > 1:
        names = listing([path.name for path in found])
        raise ValueError(f"{folder} holds {len(found)} matrices. Name one of them: {names}.")
    if not found:
        below = _matrices(folder, "*/") or _matrices(folder, "*/*/")
        inner = sorted({path.parent.relative_to(folder).as_posix() for path in below})
        advice = f"Name one of its folders: {listing(inner)}." if inner else "Name a file."
        raise ValueError(f"{folder} is a folder without a 10x {_MATRIX} or {_MATRIX}.gz. {advice}")
    matrix = found[0]
    prefix = matrix.name.rpartition(_MATRIX)[0]
    lists = {
        f"{prefix}features.tsv or {prefix}genes.tsv": features_file(matrix),
        f"{prefix}barcodes.tsv": barcodes_file(matrix),
    }
    for name, file in lists.items():
        if file is None:
            raise ValueError(
                f"{folder} has {matrix.name}, but no {name}, gzipped or not. To read the matrix "
                "without it, name the matrix itself."
            )
    return matrix


def _matrices(folder: Path, depth: str) -> list[Path]:
    """List a folder's matrices, without gzipped copies or the hidden files that macOS adds."""
    plain = set(folder.glob(f"{depth}*{_MATRIX}"))
    packed = {path for path in folder.glob(f"{depth}*{_MATRIX}.gz") if _unpacked(path) not in plain}
    return sorted(path for path in plain | packed if not path.name.startswith("."))


def _first_file(neighbour: Path, *names: str) -> Path | None:
    """Return the first of these files that is beside `neighbour`, gzipped or not."""
    paths = (neighbour.with_name(name + ending) for name in names for ending in ("", ".gz"))
    return next((path for path in paths if path.is_file()), None)


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix == ".gz" else path
