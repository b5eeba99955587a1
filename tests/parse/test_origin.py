"""A record says how its URL came into the crawl, so the URL can be queued again as it was."""

import json

import pytest

from frontierbolt.parse.links.scope import seed_metadata
from frontierbolt.parse.origin import metadata_from
from frontierbolt.settings.status import MetadataSettings
from frontierbolt.status.transfer import MetadataRules
from support.parsing import SITE, anchors, read, urlset
from support.servers import Fetching
from support.sites import serve

GIVEN = {
    "frontierbolt.scope": ["site.test", "moved.test"],
    "frontierbolt.private": ["site.test"],
    "max.depth": ["1"],
    "depth": ["1"],
    "url.path": [f"{SITE}/"],
    "tag": ["a", "b"],
}
TAGGED = {"metadata.transfer": ["tag"], "frontierbolt.metadata.persist": ["protocol.etag"]}


def failing(page):
    raise ValueError


@pytest.mark.parametrize(
    ("visit", "more"),
    [
        ({}, {"protocol.etag": ["1"]}),
        ({}, {"fetch.statusCode": ["304"]}),
        ({"extract": failing}, {}),
        ({"status": "ERROR"}, {"fetch.statusCode": ["404"], "error.cause": ["HTTP 404"]}),
        ({"status": "REDIRECTION"}, {"_redirTo": ["/new"]}),
        ({"url": f"{SITE}/a.png#frontierbolt-check"}, {}),
    ],
)
def test_every_kind_of_record_gives_back_the_metadata(visit, more):
    record = read("text", metadata=GIVEN | more, conf=TAGGED, **visit).page.record
    assert metadata_from(json.loads(json.dumps(record))) == GIVEN


def test_a_page_that_a_sink_rejects_keeps_its_origin():
    result = read("text", metadata=GIVEN, conf=TAGGED)
    result.set_error(ValueError("too long"))
    assert metadata_from(result.page.record) == GIVEN


def test_a_seeds_depth_limit_and_a_sitemaps_flag_last():
    seed = seed_metadata(SITE) | {"depth": ["0"], "max.depth": ["0"]}
    again = metadata_from(read(anchors("/a"), metadata=seed).page.record)
    assert read(anchors("/a"), metadata=again).page.record["dropped"] == {"depth": [f"{SITE}/a"]}
    sitemap = read(urlset(f"{SITE}/a"), metadata=seed, kind="text/xml").page.record
    assert metadata_from(sitemap) == seed | {"isSitemap": ["true"]}


def test_a_seeds_own_fields_outlast_a_retry_and_secrets_stay_out():
    stored = MetadataRules(MetadataSettings.read({})).stored
    secrets = {"api_token": ["s3cret"], "source": ["https://me:s3cret@db.test/"]}

    def sign(request):
        request.metadata["signed"] = ["s3cret"]

    with serve(lambda path, headers: (500, {}, "") if path == "/" else None) as site:
        url = f"{site.url}/"
        with Fetching(prepare=sign) as fetcher:
            tried = stored(fetcher.get(url, {"sku": ["7"]} | secrets).metadata)
            again = fetcher.get(url, dict(tried)).metadata
    record = read(url=url, status="ERROR", metadata=again).page.record
    assert record["frontierbolt.origin"]["fields"] == {"sku": ["7"]}
    assert "s3cret" not in json.dumps([tried, record])


def test_a_users_field_named_origin_is_not_ours():
    record = read("<h1>Peru</h1>", conf={"frontierbolt.fields": ["origin=h1"]}).page.record
    assert record["origin"] == "Peru"
    assert metadata_from(record) == {"frontierbolt.scope": ["site.test"], "depth": ["1"]}
    assert metadata_from({"origin": {"private": ["10.0.0.1"]}, "depth": 0}) is None
