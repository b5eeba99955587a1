"""The cookie store, and the file that it can start from."""

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.fetch.cookie_file import read_cookie_file
from frontierbolt.fetch.cookies import Cookies
from support.servers import Site, reply

FILE = (
    "# Netscape HTTP Cookie File\n\n"
    "a.test\tFALSE\t/\tFALSE\t0\tsession\ts3cret\n"
    "#HttpOnly_.a.test\tTRUE\t/\tTRUE\t9999999999\twide\ta b\n"
    "a.test\tFALSE\t/docs\tFALSE\t\tempty\t\n"
    "a.test\tFALSE\t/\tFALSE\t1\texpired\tx\n"
    "intranet\tFALSE\t/\tFALSE\t0\tshort\t1\n"
)


@pytest.mark.parametrize(
    ("source", "attributes", "url", "sent"),
    [
        ("http://a.test/", "", "https://a.test:8443/x", True),
        ("http://a.test/", "", "http://www.a.test/", False),
        ("http://www.a.test/", "Domain=a.test", "http://docs.a.test/", True),
        ("http://www.a.test/", "Domain=docs.a.test", "http://docs.a.test/", False),
        ("http://a.test/", "Domain=b.test", "http://b.test/", False),
        ("http://a.co.uk/", "Domain=co.uk", "http://b.co.uk/", False),
        ("http://a.github.io/", "Domain=github.io", "http://b.github.io/", False),
        ("http://127.0.0.1/", "", "http://127.0.0.1:81/", True),
        ("http://127.0.0.1/", "Domain=0.0.1", "http://10.0.0.1/", False),
        ("http://[::1]:80/", "", "http://[::1]:81/", True),
        ("http://intranet/", "", "http://intranet/", True),
        ("http://intranet/", "Domain=intranet", "http://intranet/", True),
        ("http://a.test/docs/a", "", "http://a.test/", False),
        ("http://a.test/", "Path=/docs", "http://a.test/docs/a", True),
        ("http://a.test/", "Path=/docs", "http://a.test/docsx", False),
        ("https://a.test/", "Secure", "http://a.test/", False),
        ("http://a.test/", "Max-Age=0", "http://a.test/", False),
        ("http://a.test/", "Expires=Thu, 01 Jan 1970 00:00:01 GMT", "http://a.test/", False),
        ("http://a.test/", "Version=1; HttpOnly; SameSite=Lax", "http://a.test/", True),
        ("http://a.test/", 'Version="1"; Port="9"; Path=docs; Comment', "http://a.test/", True),
        ("http://a.test/", "Domain=", "http://a.test/", True),
        ("http://a.test/", "Domain=", "http://www.a.test/", False),
        ("http://a.test/", "DOMAIN = .A.test", "http://x.www.a.test/", True),
        ("http://www.a.test/", "Domain=test", "http://www.a.test/", False),
        ("http://www.a.test/", "Domain=ww.a.test", "http://ww.a.test/", False),
        ("http://127.0.0.1/", "Domain=127.0.0.1", "http://127.0.0.1/", True),
        ("http://a.test/docs/a?to=/b/c", "", "http://a.test/docs?x", True),
        ("http://a.test/", "Max-Age=3600.0", "http://a.test/", True),
        ("http://a.test/", "Max-Age=" + "9" * 400, "http://a.test/", True),
        ("http://a.test/", "Max-Age=-1; Max-Age=soon", "http://a.test/", False),
        ("http://a.test/", "Max-Age=9; Expires=1 Jan 1999 0:0:0", "http://a.test/", True),
        ("http://a.test/", "Expires=never", "http://a.test/", True),
        ("http://a.test/", "Expires=31 Feb 1999 00:00:00", "http://a.test/", True),
        ("http://a.test/", "Expires=Tue, 01-Jan-69 00:00:00 GMT", "http://a.test/", True),
        ("http://localhost:81/", "Secure", "http://localhost:81/", True),
        ("http://127.0.0.1/", "Secure", "http://127.0.0.1/", True),
        ("http://[::1]/", "Secure", "http://[::1]/", True),
        ("http://a.test/", "Secure", "https://a.test/", False),
    ],
)
def test_a_cookie_goes_where_a_browser_would_send_it(source, attributes, url, sent):
    cookies = Cookies()
    cookies.store(source, [f"id=1; {attributes}"])
    assert cookies.header(url) == ("id=1" if sent else None)


def test_a_domain_keeps_its_newest_cookies_and_the_users():
    cookies = Cookies([("http://a.test/", "login=1")])
    cookies.store("http://a.test/", ["huge=" + "x" * 6000, "broken=a\x00b"])
    assert cookies.header("http://a.test/") == "login=1"
    for number in range(400):
        cookies.store("http://a.test/", [f"c{number}=1"])
    names = {cookie.name for cookie in cookies.of_site("http://a.test/")}
    assert len(names) <= 180 and {"login", "c399"} <= names and "c0" not in names


def test_the_least_recently_used_domains_are_dropped(monkeypatch):
    monkeypatch.setattr("frontierbolt.fetch.cookies._MAX_TOTAL_BYTES", 10_000)
    cookies = Cookies([("http://mine.test/", "a=1")])
    for number in range(20):
        cookies.store(f"http://{number}.test/", ["a=1"])
    kept = [cookies.header(f"http://{name}.test/") for name in ("mine", 0, 19)]
    assert kept == ["a=1", None, "a=1"]


@pytest.mark.parametrize(
    "content",
    [
        FILE.encode(),
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.partition("\n")[2].replace("\t", "    ").encode(),
    ],
    ids=["plain", "Notepad", "PowerShell", "pasted"],
)
def test_a_cookie_file_as_people_save_it(content, tmp_path):
    (path := tmp_path / "cookies.txt").write_bytes(content)
    cookies = Cookies(read_cookie_file(str(path)))
    urls = ["http://a.test/docs/", "https://www.a.test/", "http://www.a.test/", "http://intranet/"]
    sent = ["empty=; session=s3cret", "wide=a b", None, "short=1"]
    assert list(map(cookies.header, urls)) == sent


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# cookies\nid=s3cret", "line 2: not a cookie in the Netscape format"),
        ('[{"value": "s3cret"}]', "line 1"),
        ("a.test\tFALSE\t/\tFALSE\t1\tid\ts3cret", "all have expired"),
    ],
)
def test_a_bad_cookie_file_is_explained_without_its_secrets(content, cause, tmp_path):
    (path := tmp_path / "cookies.txt").write_text(content)
    with pytest.raises(SettingsError, match=cause) as raised:
        read_cookie_file(str(path))
    assert "s3cret" not in str(raised.value)


def test_a_sites_cookie_replaces_the_one_of_that_name_in_a_given_header(fetching):
    config = {"http.use.cookies": True, "frontierbolt.login.origins": "*"}
    config["http.custom.headers"] = "cookie: id=old; theme=dark"
    with Site({"/a": reply(Set_Cookie="id=new")}) as site, fetching(config) as fetcher:
        fetcher.get_all([f"{site.url}/a", f"{site.url}/b"])
    sent = [{k.lower(): v for k, v in visit.headers.items()}["cookie"] for visit in site.requests]
    assert sent[1:] == ["id=old; theme=dark", "theme=dark; id=new"]


@pytest.mark.parametrize(
    "date",
    ["Thu, 01-Jan-70 00:00:01 GMT", "Thursday, 1 January 1970 0:0:1", "Sun Nov  6 08:49:37 1994"],
)
def test_a_past_date_deletes_a_cookie(date):
    cookies = Cookies()
    cookies.store("http://a.test/", ["id=1", "other=2", f"id=deleted; expires={date}"])
    assert cookies.header("http://a.test/") == "other=2"


def test_names_and_values_are_sent_as_they_came_by_path_and_then_by_age():
    cookies = Cookies()
    headers = ["z=0", 'user id = "a b"', "path=x=y", "bare", "$v=1; Path=/d", "z=1", "="]
    cookies.store("http://a.test/", headers)
    assert cookies.header("http://a.test/d") == '$v=1; z=1; user id="a b"; path=x=y; bare'


def test_an_unusable_line_is_skipped_with_a_note(tmp_path):
    start = "a.test\tFALSE\t/\tFALSE\t0"
    lines = [
        f"{start}\tuser id\t7",
        "s3cret",
        f"{start}\tx\ts3cret; Domain=a.test",
        f"{start}\te\t",
    ]
    (path := tmp_path / "cookies.txt").write_text("\n".join(lines))
    notes = []
    cookies = Cookies(read_cookie_file(str(path), notes.append))
    assert cookies.header("http://a.test/") == "user id=7; e="
    assert len(notes) == 1 and "line 2 and 1 more" in notes[0] and "s3cret" not in notes[0]


def test_a_secure_cookie_for_loopback_does_not_pass_through_a_proxy_in_plain_text():
    cookies = Cookies([("https://localhost/", "id=1; Secure")])
    assert cookies.header("http://localhost/") == "id=1"
    assert cookies.header("https://localhost/", by_proxy=True) == "id=1"
    assert cookies.header("http://localhost/", by_proxy=True) is None
