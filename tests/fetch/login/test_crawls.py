"""`frontierbolt crawl` and `frontierbolt.crawl` against real Django, on real Storm."""

import gzip

import pytest

import frontierbolt
from support.crawls import records, run
from support.intranet import LOGIN, PAGES, PASSWORD, USER, Intranet

pytestmark = [pytest.mark.storm, pytest.mark.slow]


def private_pages(folder):
    return sum("For ada" in (page.get("text") or "") for page in frontierbolt.read_pages(folder))


def contents(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        yield gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_a_refresh_whose_session_ends_stops_and_replaces_nothing(tmp_path):
    folder, jar = tmp_path / "crawl", tmp_path / "cookies.txt"
    with Intranet() as site:
        options = ["--cookies", site.write_cookies(jar), "--delay", 0, "--exclude", "logout"]
        run("crawl", site.url, "--dir", folder, *options)
        assert private_pages(folder) == PAGES

        site.ends_session_at = {"/page/4/"}
        stopped = run("crawl", "--dir", folder, "--refresh", code=1)
        assert f"leads to the login form at {site.url}{LOGIN}" in stopped.err
        assert private_pages(folder) == PAGES

        site.write_cookies(jar)
        run("crawl", "--dir", folder)
    assert {record["status"] for record in records(folder)} == {"FETCHED"}
    visits = [record["url"] for record in records(folder)]
    assert min(map(visits.count, visits)) == 2


def test_a_wrong_password_and_then_the_right_one(tmp_path):
    with Intranet() as site:
        options = ["--login", site.url + LOGIN, "--user", f"{USER}:s3cret-wrong", "--delay", 0]
        refused = run("crawl", site.url, "--dir", tmp_path, *options, "--warc", code=1)
        assert "was refused" in refused.err and "s3cret" not in refused.out + refused.err
        assert site.logins == 1 and not records(tmp_path)
        assert "--login needs --user" in run("crawl", "--dir", tmp_path, code=2).err

        site.ends_session_at = {"/page/4/"}
        options = {"login": site.url + LOGIN, "user": (USER, PASSWORD), "concurrency": 4}
        with frontierbolt.crawl(dir=tmp_path, **options) as pages:
            statuses = [page["status"] for page in pages]

    assert statuses == ["FETCHED"] * (PAGES + 3) and private_pages(tmp_path) == PAGES
    assert site.logins == 3 and not site.requests["GET", "/logout/"] and not site.authorizations
    assert not any(b"s3cret" in content for content in contents(tmp_path))
