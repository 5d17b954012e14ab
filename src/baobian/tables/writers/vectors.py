"""Writer for a matrix with one vector per row."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from baobian.utils.errors import BaobianError
from baobian.utils.extras import require_extra
from baobian.utils.files import open_atomic_writer
from baobian.utils.outputs import OutputKind, read_file_prefix

_MAX_DENSIFIED_ELEMENTS = 100_000_000  # 400 MB as float32.
_NPY_FLOAT_MATRIX = re.compile(rb"\x93NUMPY.{4}\{'descr': '.f\d', .*'shape': \(\d+, \d+\)", re.DOTALL)
_CSV_HEADER = re.compile(rb"v0(?:,v\d+)*\r?\n")
_SPARSE_MEMBERS = {"data.npy", "format.npy", "indices.npy", "indptr.npy", "shape.npy"}
_MAX_HEADER_BYTES = 1 << 27


def _is_vector_file(path: Path) -> bool:
    match path.suffix.lower():
        case ".npy":
            return bool(_NPY_FLOAT_MATRIX.match(read_file_prefix(path)))
        case ".npz":
            try:
                with zipfile.ZipFile(path) as archive:
                    return set(archive.namelist()) == _SPARSE_MEMBERS
            except zipfile.BadZipFile:
                return False
        case ".parquet":
            import pyarrow.parquet

            return pyarrow.parquet.read_schema(path).names == ["vector"]
        case _:
            with path.open("rb") as stream:
                return bool(_CSV_HEADER.fullmatch(stream.readline(_MAX_HEADER_BYTES)))


VECTORS_OUTPUT = OutputKind("a vector file", _is_vector_file)


def check_vector_format(path: Path) -> None:
    """Validate the extension of a vector file.

    Raises:
        BaobianError: If the extension is unsupported, or requires an extra that is not installed.
    """
    if path.suffix.lower() not in (".npy", ".npz", ".csv", ".parquet"):
        raise BaobianError(f"Cannot write vectors to {path.name}. Use .npy, .npz, .csv or .parquet.")
    if path.suffix.lower() == ".parquet":
        require_extra("pyarrow", "parquet", "Writing Parquet")


def write_vectors(vectors: Any, path: Path) -> None:
    """Write a matrix atomically.

    Args:
        vectors: A 2-D NumPy array or SciPy sparse matrix.
        path: The output file. `.npz` stores a SciPy CSR matrix; `.npy`, `.csv` and `.parquet` are dense.

    Raises:
        BaobianError: If the extension is unsupported, or a sparse matrix is too large for a dense format.
    """
    check_vector_format(path)
    suffix, (row_count, column_count) = path.suffix.lower(), vectors.shape
    if suffix != ".npz" and scipy.sparse.issparse(vectors):
        if row_count * column_count > _MAX_DENSIFIED_ELEMENTS:
            problem = f"{row_count:,} sparse rows of {column_count:,} terms are too large for {suffix}."
            raise BaobianError(f"{problem} Write .npz, or reduce them with the setting components=500.")
        vectors = vectors.toarray()
    with open_atomic_writer(path) as stream:
        if suffix == ".npz":
            scipy.sparse.save_npz(stream, scipy.sparse.csr_matrix(vectors), compressed=False)
        elif suffix == ".npy":
            np.save(stream, vectors)
        elif suffix == ".parquet":
            from baobian.tables.writers.parquet import write_parquet_vectors

            write_parquet_vectors(stream, vectors)
        else:
            header = ",".join(f"v{index}" for index in range(column_count))
            np.savetxt(stream, vectors, "%.9g", ",", header=header, comments="")
