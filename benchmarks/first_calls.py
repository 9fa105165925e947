"""Prints what `src/wattwho/precompile.txt` should hold: the compiled functions that the demo calls, in order."""

import sys

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

from wattwho.evaluation.homes import result_of
from wattwho.simulation import demo_household


def named_values():
    """Of every module of wattwho that has been imported."""
    for module_name, module in sorted(sys.modules.items()):
        if module_name.startswith("wattwho."):
            yield from ((f"{module_name[8:]}.{name}", value) for name, value in list(vars(module).items()))


def type_name(kind):
    """None for a type that the list cannot name."""
    if isinstance(kind, numba.types.Array):
        item = type_name(kind.dtype)
        return f"{item}[{kind.ndim}]" if item and kind.layout == "C" and kind.mutable else None
    if isinstance(kind, numba.types.Record):
        names = (name for name, value in named_values() if isinstance(value, np.dtype) and value == kind.dtype)
        return next(names, None)
    return str(kind) if kind in (numba.bool_, *numba.types.number_domain) else None


class FirstCalls(event.Listener):
    """numba takes its lock whenever it compiles a function or loads one from its cache."""

    def __init__(self):
        self.calls, self._depth = {}, 0

    def on_start(self, _):
        self._depth += 1

    def on_end(self, _):
        self._depth -= 1
        if not self._depth:
            for function in (value for _, value in named_values() if is_jitted(value)):
                name = f"{function.__module__[8:]}.{function.__name__}"
                self.calls |= dict.fromkeys((name, signature) for signature in function.signatures)


def main():
    with event.install_listener("numba:compiler_lock", FirstCalls()) as listener:
        result_of(demo_household())
    for name, signature in listener.calls:
        if all(arguments := [type_name(kind) for kind in signature]):
            print(name, *arguments)


if __name__ == "__main__":
    main()
