"""What a worker is asked to do. Only this, a folder's name and a report cross the cluster."""

from dataclasses import dataclass

from upath import UPath

from wattwho.errors import InputError
from wattwho.fleet.output import Output
from wattwho.fleet.report import MeterReport
from wattwho.options import InputOptions


@dataclass(frozen=True)
class Job:
    folder: UPath
    output: Output
    options: InputOptions
    model: str


def analyze_meter(job: Job, folder_name: str) -> MeterReport:
    """Raises nothing, since one meter's trouble must not stop the rest."""
    meter = meter_name(folder_name)
    try:
        from wattwho.fleet.task import bring_up_to_date  # only workers need numba

        return bring_up_to_date(job, job.folder / folder_name, meter)
    except InputError as error:
        return MeterReport.failed(meter, str(error))
    except Exception as error:
        return MeterReport.failed(meter, f"{type(error).__name__}: {error}")


def meter_name(folder_name: str) -> str:
    """Parquet holds only valid text, and a folder's name need not be."""
    return folder_name.encode(errors="backslashreplace").decode()
