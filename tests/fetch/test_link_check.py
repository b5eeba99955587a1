"""A check that is a site's first request does not cost the site its sitemaps."""

from frontierbolt.status.checks import as_check
from support.parsing import read
from support.servers import Fetching
from support.sites import serve

CONF = {"frontierbolt.check.links": True, "frontierbolt.scope": "domain", "sitemap.discovery": True}
PAGES = {"/robots.txt": "Sitemap: /map.xml", "/": "text", "/a.png": "image"}


def followed(fetcher, url, seed_host):
    fetched = fetcher.get(url, {"frontierbolt.scope": [seed_host]})
    return list(read(url=url, metadata=fetched.metadata, conf=CONF).followed)


def test_a_check_in_scope_leads_to_them_and_one_out_of_scope_leaves_them_for_a_page():
    names = {"img.example.org": "127.0.0.1", "shop.example.org": "127.0.0.1"}
    with serve(lambda path, headers: PAGES.get(path)) as site, Fetching(CONF, names) as fetcher:
        images, shop = (site.url.replace("127.0.0.1", name) for name in names)
        assert followed(fetcher, as_check(f"{images}/a.png"), "example.org") == [
            f"{images}/map.xml"
        ]
        assert followed(fetcher, as_check(f"{shop}/a.png"), "other.test") == []
        assert followed(fetcher, f"{shop}/", "example.org") == [f"{shop}/map.xml"]
