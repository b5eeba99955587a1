"""Runs the tests of limits and of private addresses on every transport."""

import functools

import aiohttp
import pytest
from yarl import URL

from frontierbolt.bolts import Response
from support.servers import Fetching


class UnlimitedTransport:
    """A transport as a user might write it, with no deadline and no size limit."""

    async def send(self, request):
        url = URL(request.url, encoded=True)
        headers = request.headers | {"Host": url.raw_authority}
        async with (
            aiohttp.ClientSession(max_field_size=2**20) as client,
            client.get(
                url.with_host(request.addresses[0]), headers=headers, allow_redirects=False
            ) as response,
        ):
            return Response(response.status, list(response.headers.items()), await response.read())


TRANSPORTS = {
    "curl": Fetching,
    "custom": functools.partial(Fetching, open_transport=lambda default: UnlimitedTransport()),
    "browser": lambda config=(), *args, **hooks: Fetching(
        {"frontierbolt.render": True, **dict(config)}, *args, **hooks
    ),
}


@pytest.fixture(params=TRANSPORTS)
def fetching(request):
    """`Fetching`, once for each transport."""
    return TRANSPORTS[request.param]
