"""Archives of many meters on a Dask cluster: a folder for each meter in, Parquet out."""

from wattwho.fleet.report import MeterReport, ranked
from wattwho.fleet.run import run_fleet

__all__ = ["MeterReport", "ranked", "run_fleet"]
