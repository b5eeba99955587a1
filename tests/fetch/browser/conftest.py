import pytest

from support.rendering import HOSTS, RENDER, page
from support.servers import Fetching, Site


@pytest.fixture(scope="module")
def fetcher():
    with Fetching(RENDER) as fetcher:
        yield fetcher


@pytest.fixture
def site():
    with Site(host=next(HOSTS)) as site:
        yield site


@pytest.fixture
def other():
    with Site(host=next(HOSTS)) as site:
        yield site


@pytest.fixture
def render(fetcher, site):
    def render(*args, **headers):
        site.routes["/"] = page(*args, **headers)
        return fetcher.get(site.url)

    return render
