"""Tracking and session parameters are removed from links, and from nothing else."""

import pytest

from frontierbolt.errors import SettingsError
from support.parsing import SITE, anchors, read, urlset

STRIP = {"frontierbolt.strip.known.params": True}


@pytest.mark.parametrize(
    ("link", "followed"),
    [
        ("/a?utm_source=x&UTM_Medium=y", "/a"),
        ("/a?b=1&gclid=x&a=%26&fbclid", "/a?b=1&a=%26"),
        ("/a;jsessionid=1F.node2?b=1", "/a?b=1"),
        ("/a;v=2;JSESSIONID=1F/b", "/a;v=2/b"),
        ("/a?PHPSESSID=1;page=2", "/a?page=2"),
        ("/a?utm_term=x;y&b=1;2", "/a?b=1;2"),
        ("/a?id=1&ref=2&sid=3&page=4&&x", "/a?id=1&ref=2&sid=3&page=4&&x"),
        ("/utm_source=x?q=gclid&my_gclid=1", "/utm_source=x?q=gclid&my_gclid=1"),
    ],
)
def test_known_parameters_are_removed(link, followed):
    assert list(read(anchors(link), conf=STRIP).followed) == [SITE + followed]
    assert list(read(anchors(link)).followed) == [SITE + link]


def test_more_names_can_be_given_without_the_known_ones():
    conf = {"frontierbolt.strip.params": ["ref", "t_*", "f[]"]}
    result = read(anchors("/a?ref=1&t_x=2&f[]=3&gclid=4", "/a?gclid=4", "?ref=5"), conf=conf)
    assert result.page.record["outlinks"] == [f"{SITE}/a?gclid=4"]


@pytest.mark.parametrize("name", ["", "ref=1", "a,b", "?ref"])
def test_what_is_not_a_name_is_refused(name):
    with pytest.raises(SettingsError, match="parameter names"):
        read(conf={"frontierbolt.strip.params": [name]})


def test_the_links_of_a_sitemap_are_stripped():
    result = read(urlset(f"{SITE}/a?utm_id=1"), metadata={"isSitemap": ["true"]}, conf=STRIP)
    assert list(result.followed) == [f"{SITE}/a"]


def test_a_redirect_that_adds_a_parameter_is_followed_as_it_is():
    target = f"{SITE}/page;jsessionid=1"
    result = read(status="REDIRECTION", metadata={"_redirTo": [target]}, conf=STRIP)
    assert (result.page.record["status"], list(result.followed)) == ("REDIRECTION", [target])
