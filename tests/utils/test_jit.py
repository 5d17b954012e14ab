import importlib.util
import sys

import numba
import numpy as np
import pytest
from numba.core.caching import FunctionCache

from baobian.text.tokens import tokenize_texts
from baobian.utils.dispatcher import create_dispatcher
from baobian.utils.jit import disable_interpreter

KERNEL_SOURCE = """
from baobian.utils.jit import compile_kernel

@compile_kernel
def add_one(value):
    return value + 1
"""


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """Return a function that imports a new dispatcher for one kernel, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    path = tmp_path / "example_kernel.py"
    path.write_text(KERNEL_SOURCE)

    def import_kernel():
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, path.stem, module)
        spec.loader.exec_module(module)
        return module.add_one

    return import_kernel


def test_host_njit_compiles_function_without_source_file_after_kernel_ran():
    disable_interpreter()
    tokenize_texts(["good"])
    namespace = {"np": np}
    exec("def sum_range(count): return (np.arange(count) * 2).sum()", namespace)
    assert numba.njit(namespace["sum_range"])(4) == 12


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("retained_fraction", [0, 0.02, 0.5, 0.99])
def test_truncated_cache_file_is_recompiled_and_rewritten(import_kernel, tmp_path, pattern, retained_fraction):
    import_kernel()(1)
    (cache_path,) = tmp_path.rglob(pattern)
    content = cache_path.read_bytes()
    cache_path.write_bytes(content[: int(len(content) * retained_fraction)])
    recompiled, cached = (create_dispatcher(import_kernel().__wrapped__, {}) for _ in range(2))
    assert (recompiled(1), cached(1)) == (2, 2)
    assert (recompiled.stats.cache_misses.total(), cached.stats.cache_hits.total()) == (1, 1)


def test_truncated_cache_index_is_bypassed_when_it_cannot_be_rewritten(import_kernel, tmp_path, monkeypatch):
    def raise_permission_error(cache):
        raise PermissionError

    import_kernel()(1)
    (index_path,) = tmp_path.rglob("*.nbi")
    index_path.write_bytes(b"")
    monkeypatch.setattr(FunctionCache, "flush", raise_permission_error)
    assert import_kernel()(1) == 2
