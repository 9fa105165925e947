"""The public data sets, read as they are downloaded and unpacked."""

from wattwho.datasets.public.blued import read_blued
from wattwho.datasets.public.cooll import read_cooll
from wattwho.datasets.public.lilacd import read_lilacd
from wattwho.datasets.public.plaid import read_plaid
from wattwho.datasets.public.ukdale import read_ukdale
from wattwho.datasets.public.whited import read_whited

READERS = {
    "PLAID": read_plaid,
    "COOLL": read_cooll,
    "UK-DALE": read_ukdale,
    "BLUED": read_blued,
    "WHITED": read_whited,
    "LILACD": read_lilacd,
}
"""Each takes every file under a folder, and gives None unless they are its data set's."""
