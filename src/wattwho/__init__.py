"""Which appliance switched, what each one uses, and when an e-bike is charging, from one mains sensor."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wattwho.analysis import Result, analyze
    from wattwho.errors import InputError
    from wattwho.monitor import Monitor
    from wattwho.records import Gap, Waveform
    from wattwho.sources import read

__all__ = ["Gap", "InputError", "Monitor", "Result", "Waveform", "analyze", "read"]

# Imported on first use, so that `wattwho --help` does not wait for NumPy and numba.
_HOMES = {
    "Gap": "records",
    "InputError": "errors",
    "Monitor": "monitor",
    "Result": "analysis",
    "Waveform": "records",
    "analyze": "analysis",
    "read": "sources",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wattwho' has no attribute {name!r}")
    return getattr(import_module(f"wattwho.{_HOMES[name]}"), name)
