"""The credit that a shipped model's card gives to its data."""

from collections.abc import Iterable

CREDITS = {
    "bologna": "Enrico Tabanelli, NILM-Dataset, University of Bologna",
    "evcpw": "Ziyat, Gola, Palmer, Makonin and Popowich, EV-CPW (doi:10.7910/DVN/F81CXW)",
    "hfhad": "TerminusMars, HFHAD-C",
    "ufsm": "Vinicius Pozzobon Borin, Federal University of Santa Maria",
}
SIMULATOR = "wattwho's circuit models; every e-bike charger is simulated"
HOUSEHOLDS = "wattwho's simulated households"
TRACEBASE = (
    "Contains information from the tracebase data set (Reinhardt et al., SustainIT 2012), which is made available at "
    "http://www.tracebase.org under the Open Database License (ODbL); kinds are model-labelled"
)


def credits_for(sites: Iterable[str]) -> tuple[str, ...]:
    recorded = (
        f"{CREDITS[site]} (types are model-labelled)" if site in CREDITS else site for site in sorted(set(sites))
    )
    return (*recorded, SIMULATOR)
