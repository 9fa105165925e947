import pytest

from wattwho.store import Site


@pytest.fixture
def site(tmp_path):
    with Site.open(tmp_path / "home", create=True) as site:
        yield site


@pytest.fixture
def meter(site):
    return site.meter()
