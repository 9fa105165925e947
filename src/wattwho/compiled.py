"""The one way in which loops are compiled."""

import gc
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from wattwho import precompile

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them use SIMD; NaN keeps its meaning, since it marks a missing sample.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    # A function that is called and not inlined is optimised twice. The process that compiles it runs the first form
    # and later ones the second, whose sums come in another order: the first run's results would differ.
    "forceinline": True,
    "no_cfunc_wrapper": True,
}


def _keep_blas_out() -> None:
    """Before its first call numba imports SciPy's BLAS, only to see whether it exists. That costs 20 MB and 0.15 s.

    No loop here uses it. Other code that does still gets it, but for np.correlate, which falls back on a plain loop.
    """
    blas = "scipy.linalg.cython_blas"
    if blas not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


_keep_blas_out()


class _RareCollections(event.Listener):
    """Compiling makes millions of objects, and the usual garbage collections would take a tenth of its time."""

    def __init__(self) -> None:
        self._thresholds: list[tuple[int, int, int]] = []

    def on_start(self, _: object) -> None:
        self._thresholds.append(gc.get_threshold())
        gc.set_threshold(100_000)

    def on_end(self, _: object) -> None:
        gc.set_threshold(*self._thresholds.pop())


class _OtherCores(event.Listener):
    def on_start(self, started: Any) -> None:
        function, cores = started.data["dispatcher"].py_func, numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        precompile.note_compiling(f"{function.__module__}.{function.__name__}", cores)

    def on_end(self, _: object) -> None:
        pass


for _listener in (_RareCollections(), _OtherCores()):
    event.register("numba:compile", _listener)  # type: ignore[no-untyped-call]


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def compiled_in_place(function: Function) -> Function:
    """For an innermost loop that makes no array. It then need not count references to those that it is given."""
    options: dict[str, Any] = {**_OPTIONS, "_nrt": False}
    return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))


def compiled_part(function: Function) -> Function:
    """A function that only compiled ones call. It needs no entry from Python, which shortens the first run."""
    return register_jitable(**_OPTIONS)(function)
