import codecs
import sys

import pytest

from frontierbolt.parse import child, trial
from frontierbolt.parse.errors import ChildError, PageError
from support.parsing import SITE, anchors, read


def paths(urls):
    return [url.removeprefix(SITE) for url in urls]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>one</p><p>two</p>three<br>four<div>five</div>six", "one two three four five six"),
        ("<table><tr><td>a<td>b<tr><th>c</table><ul><li>d<li>e</ul>", "a b c d e"),
        ("<p>un<b>break</b>able,\n\t caf&eacute;&nbsp;au</p>", "unbreakable, café au"),
        ("a <script>b</script><style>c</style><!-- d --><template>e</template>f", "a f"),
        ("<svg><style><style>a</style></style><title>b</title></svg><iframe>c</iframe>d", "d"),
        ("<a><div>a</div></a>b<p>c</p><script></script>d<li>e</li><!-- -->f", "a b c d e f"),
        ("<frameset></frameset>", ""),
        ("", ""),
    ],
)
def test_text(markup, text):
    assert read(markup).page.record["text"] == text


def test_the_title_is_the_documents_first():
    markup = "<body><svg><title>icon</title></svg><title> A\n title </title><title>B</title>"
    assert read(markup).page.record["title"] == "A title"
    assert read("<p>none").page.record["title"] is None


def test_links_come_in_order_and_once():
    markup = """<a href=b>1</a><map><area href=/area></map><iframe src=inner></iframe>
        <A HREF=" b#part ">2</A><a href="#top">3</a><a name=x>4</a><a href>5</a><img src=i.png>
        <!-- <a href=comment> --><script>'<a href=script>'</script><a href="?z=1&amp;a=2">6</a>"""
    result = read(markup, url=f"{SITE}/d/page")
    expected = ["/d/b", "/area", "/d/inner", "/d/page?z=1&a=2"]
    assert paths(result.followed) == paths(result.page.record["outlinks"]) == expected
    assert not result.drops


def test_frames():
    assert paths(read("<frameset><frame src=a><frame src=b></frameset>").followed) == ["/a", "/b"]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("<base target=x><base href=../e/><base href=/f/>", "/e/a"),
        ("<base href='http://['>", "/d/a"),
        ("<base href=''>", "/d/a"),
    ],
)
def test_the_first_base_applies_even_to_earlier_links(base, expected):
    assert paths(read(anchors("a") + base, url=f"{SITE}/d/page").followed) == [expected]


@pytest.mark.parametrize("content", ["0;url=next", "0; URL = 'next' ", "0.0,next", "0 next"])
def test_an_immediate_refresh_is_a_redirect_that_keeps_its_content(content):
    result = read(f'<meta http-equiv=Refresh content="{content}">Moved')
    assert result.status == "FETCHED"
    assert result.page.record["redirect_to"] == f"{SITE}/next"
    assert result.page.record["text"] == "Moved"
    assert result.followed[f"{SITE}/next"]["depth"] == ["1"]


@pytest.mark.parametrize(
    ("markup", "header", "followed"),
    [
        ("<meta http-equiv=refresh content='10;url=next'>", [], ["/next"]),
        ("<noscript><meta http-equiv=refresh content='0;url=next'></noscript>", [], ["/next"]),
        ("", ["5; url=next"], ["/next"]),
        ("<meta http-equiv=refresh content=30>", [], []),
        ("<meta http-equiv=refresh content='0; url='>", [], []),
        ("<meta http-equiv=refresh content='0;url=page'>", [], []),
    ],
)
def test_any_other_refresh_is_at_most_a_link(markup, header, followed):
    result = read(markup, metadata={"protocol.refresh": header})
    assert paths(result.followed) == followed
    assert "redirect_to" not in result.page.record


@pytest.mark.parametrize(
    ("prefix", "header", "meta", "codec", "title"),
    [
        (codecs.BOM_UTF8, "koi8-r", "<meta charset=koi8-r>", "utf-8", "é"),
        (codecs.BOM_UTF16_BE, "utf-8", "", "utf-16-be", "é"),
        (b"", '"windows-1251"', "<meta charset=utf-8>", "cp1251", "Привет"),
        (b"", "nonsense", "<meta charset='KOI8-R'/>", "koi8-r", "Привет"),
        (b"", "", '<META content="a; charset=EUC-KR" http-equiv=Content-Type>', "cp949", "똠"),
        (b"", "iso-8859-1", "", "cp1252", "“€”"),
        (b"", "gb2312", "", "gb18030", "𠀀"),
        (
            b"",
            "",
            "<!-- <meta charset=koi8-r> --><meta name=x content='charset=big5'>",
            "utf8",
            "é",
        ),
        (b"", "", f"<script>{' ' * 3000}</script><meta charset=shift_jis>", "cp932", "日本"),
        (b"", "", "<?xml version='1.0' encoding='ISO-8859-9'?>", "cp1254", "ğ"),
        (b"", "", "<meta charset=utf-16>", "utf-8", "é"),
        (b"", "base64", "<meta charset=utf-7>", "utf-8", "+AOk-"),
        (b"", "", "", "utf-8", "é"),
        (b"", "", "", "cp1252", "é"),
        (b"", "", "<meta http-equiv=Content-Type content=text/html;charset=gb2312>", "gbk", "中文"),
        (b"", "shift_jis", "", "cp932", "①髙"),
        (b"", "iso-2022-jp", "", "iso2022_jp", "日本"),
        (b"", "iso_8859-5:1988", "", "iso8859-5", "Я"),
        (b"", "koi8-r, text/html", "", "koi8-r", "Я"),
        (b"", "", "", "cp932", "日本語のページです。これはテストです。"),
        (b"", "", "", "euc_jp", "日本語のページです。これはテストです。"),
        (b"", "", "", "gbk", "这是一个没有声明编码的中文网页"),
        (b"", "", "", "cp1251", "Привет, это страница"),
    ],
)
def test_charsets(prefix, header, meta, codec, title):
    content = prefix + f"{meta}<title>{title}</title>".encode(codec)
    kind = f"text/html; charset={header}" if header else "text/html"
    assert read(content, kind=kind).page.record["title"] == title


def test_the_nec_and_ibm_extensions_of_euc_jp():
    result = read(b"\xad\xa1\xfc\xe2", kind="text/html;charset=euc-jp")
    assert result.page.record["text"] == "①髙"


@pytest.mark.parametrize("kind", ["application/xhtml+xml", "application/xml", "text/xml"])
def test_xhtml_is_read_as_xml(kind):
    markup = """<?xml version="1.0"?><!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml">
        <head><script src="a.js"/><style/><title><![CDATA[a & <b>]]></title></head>
        <body><!-- <![CDATA[ --><textarea title='/>' /><iframe src="/frame"/>one<br/>
        <script>//<![CDATA[
        "</script>hidden" //]]></script><template/><a href="/a/">two&nbsp;<![CDATA[<3]]></a>"""
    result = read(markup, kind=kind)
    assert (result.page.record["title"], result.page.record["text"]) == ("a & <b>", "one two <3")
    assert paths(result.followed) == ["/frame", "/a/"]


def test_declarative_shadow_roots_are_part_of_the_page():
    markup = """<div><template shadowrootmode=open><style>p {}</style><a href=a>one</a>
        <p><template shadowrootmode=CLOSED><a href=b>two</a></template></p>
        <template><a href=never>no</a></template></template><a href=c>three</a></div>
        <template shadowrootmode=other>no<p><template shadowrootmode=open>no</template></template>
        <svg><template shadowrootmode=open></template></svg>"""
    result = read(markup)
    assert result.page.record["text"] == "one two three"
    assert paths(result.followed) == ["/a", "/b", "/c"]


SCRIPT = "<script src=app.js></script>"


@pytest.mark.parametrize(
    ("markup", "is_shell"),
    [
        (f"<noscript>You need to enable JavaScript.</noscript><div id=root></div>{SCRIPT}", True),
        (f"{SCRIPT}<body><noscript>Turn JavaScript on. {'Really. ' * 20}</noscript>Shop", True),
        (f"<title>App</title>{SCRIPT}<app-root>Loading...</app-root>", True),
        ("<div id=app><img src=spinner.gif></div><script type=module>go()</script>", True),
        (f"<h1>Shop</h1><div id=products></div>{SCRIPT}", True),
        (f"<body><noscript><noscript><img src=pixel></noscript></noscript>{SCRIPT}", True),
        ("<div id=root></div>", False),
        ("<script type=application/ld+json>{}</script>", False),
        (f"<h1>Thank you</h1>{SCRIPT}", False),
        (f"<img src=photo.jpg>{SCRIPT}", False),
        (f"<form><input name=user></form>{SCRIPT}", False),
        (f"{SCRIPT}<frameset><frame src=a></frameset>", False),
        (f"<meta http-equiv=refresh content='0;url=next'>{SCRIPT}", False),
        (f"<noscript>Enable JavaScript</noscript><div id=root>{'word ' * 20}</div>{SCRIPT}", False),
    ],
)
def test_empty_shells_are_counted(markup, is_shell):
    assert read(markup).counts()["empty_shells"] == is_shell


def test_a_body_cut_inside_a_character_is_still_utf8():
    result = read("éé".encode()[:-1], metadata={"protocol.http.trimmed": ["true"]})
    assert result.page.record["text"] == "é\ufffd"
    assert result.page.record["truncated"] is True


def test_a_query_is_sent_in_the_pages_own_encoding():
    result = read(anchors("é?q=é").encode("latin-1"), kind="text/html;charset=latin1")
    assert paths(result.followed) == ["/%C3%A9?q=%E9"]


@pytest.mark.parametrize(
    ("kind", "start", "parsed"),
    [
        ("application/XHTML+xml", "", True),
        (None, "\n<!DOCTYPE html>", True),
        (None, "%PDF-1.7", False),
        ("text/plain", "<html>", False),
        ("image/svg+xml", "<svg>", False),
    ],
)
def test_only_html_is_parsed(kind, start, parsed):
    result = read(start + anchors("a"), kind=kind)
    assert result.status == "FETCHED"
    unparsed = start + anchors("a") if kind == "text/plain" else None
    assert result.page.record["text"] == ("link" if parsed else unparsed)
    assert bool(result.followed) == parsed


@pytest.mark.parametrize(
    ("meta", "header", "expected"),
    [
        ("<meta name=ROBOTS content='NoIndex, follow'>", [], {"noindex"}),
        ("<meta name=frontierbolt content=none>", [], {"noindex", "nofollow"}),
        ("<meta name=otherbot content=none>", [], set()),
        ("<meta name=robots content='max-image-preview: none'>", [], set()),
        ("", ["noarchive", "NOFOLLOW"], {"nofollow"}),
        ("", ["otherbot: noindex, nofollow", "frontierbolt: noindex"], {"noindex"}),
        ("", ["unavailable_after: Friday, 25 Jun 2010 15:00:00 PST, nofollow"], {"nofollow"}),
    ],
)
def test_robots_directives(meta, header, expected):
    markup = f"{meta}<title>T</title>{anchors('a')}"
    result = read(markup, metadata={"protocol.x-robots-tag": header})
    record = result.page.record
    assert record.keys() & {"noindex", "nofollow"} == expected
    hidden = "noindex" in expected
    assert (record["title"], record["text"]) == ((None, None) if hidden else ("T", "link"))
    assert paths(record["outlinks"]) == ["/a"]
    assert paths(result.followed) == ([] if "nofollow" in expected else ["/a"])


def test_directives_can_be_ignored():
    conf = {"http.robots.meta.skip": True, "http.robots.headers.skip": True}
    markup = "<meta name=robots content=none>" + anchors("a")
    result = read(markup, metadata={"protocol.x-robots-tag": ["none"]}, conf=conf)
    assert result.followed and result.page.record["text"] == "link"


def test_a_nofollow_link_is_followed_only_if_another_is_not_nofollow():
    markup = "<a href=a rel='ugc NOFOLLOW'></a><a href=b rel=nofollow></a><a href='b#x'></a>"
    assert read(markup).page.record["dropped"] == {"nofollow": [f"{SITE}/a"]}
    assert paths(read(markup, conf={"robots.noFollow.strict": False}).followed) == ["/a", "/b"]


COSTLY = {
    "blocks": "<div>" * 20_000,
    "lists": "<ul><li>" * 10_000,
    "alternating items": "<dd><li>" * 10_000,
    "ignored end tags": "<span><div></span>" * 10_000,
    "end tags in comments": "<div><!-- </div> -->" * 10_000,
    "end tags in attributes": '<div title="></div>">' * 10_000,
    "self-closing blocks": "<div/>" * 10_000,
    "blocks after paragraphs": "<p><div>" * 10_000,
    "blocks in a drawing": "<svg>" + "<div/>" * 10_000,
    "blocks in a drawing's style": "<svg><style>" + "<div>" * 10_000,
    "a comment that is only text": "<iframe><!--</iframe>" + "<div>" * 10_000,
    "merged attributes": "".join(f"<html a{n}>" for n in range(10_000)),
    "formatting": "<b>" * 10_000,
    "templates": "<template>" * 10_000,
    "blocks after ordinary text": "<p>text" * 10_000 + "<div>" * 3000,
    "attributes": "<a " + " ".join(f"a{n}" for n in range(200_000)) + ">",
    "copies": "<p>" + "".join(f"<b id={n}>" for n in range(300)) + "<p>x</p>" * 20_000,
}
LIMITS = {
    "merged attributes": "a tag has more than 2000 attributes",
    "attributes": "parsing the page takes more than 2 s",
    "copies": "parsing the page takes more than 272 MiB",
}
SLOPPY = {
    "paragraphs": "<p><font size=2>text" * 5000,
    "cells": "<table>" + "".join(f"<tr><td><font color={n}><b>a<td>b" for n in range(3000)),
    "items": "<ul>" + "<li><div><a href=x><span>item" * 3000,
    "terms": "<dl>" + "<dt>a<dd>b" * 3000,
    "spans": "<div><span>text</div>" * 3000,
    "void": "<select>" + "<option>a" * 3000 + "</select>" + "<br><img src=x>" * 3000,
    "drawing": "<svg>" + "<path d='M0 0'/>" * 5000 + "</svg>",
    "script": "<script>" + "'<div>'," * 5000 + "</script>",
    "long attribute": f"<p title='{'a b ' * 50_000}'>",
}


@pytest.mark.parametrize("shape", COSTLY)
def test_markup_that_would_stall_the_parser_is_an_error(shape, monkeypatch):
    if shape == "copies":  # on a slow machine, the time would run out before the memory
        monkeypatch.setattr("frontierbolt.parse.trial._LEAST_SECONDS", 120)
    result = read(COSTLY[shape])
    assert result.status == "ERROR"
    assert isinstance(result.fault, PageError)
    assert LIMITS.get(shape, "nested more than 2000 deep") in result.page.record["error"]


@pytest.mark.parametrize("shape", SLOPPY)
def test_merely_sloppy_markup_is_read_to_its_end(shape):
    assert f"{SITE}/last" in read(SLOPPY[shape] + anchors("/last")).followed


def test_the_nesting_limit_is_exact():
    conf = {"frontierbolt.max.nesting": 50}
    assert read("<div>" * 50 + "</div>" * 50 + "<div></div>", conf=conf).status == "FETCHED"
    assert "nested more than 50 deep" in read("<div>" * 51, conf=conf).page.record["error"]


def test_the_memory_that_one_page_took_does_not_count_against_the_next():
    assert trial.exceeded_limit("<br>x" * 1_200_000, 2000) is None
    assert trial.exceeded_limit("<br>x" * 100_000, 2000) is None


def test_a_child_that_was_killed_is_not_the_next_pages_fault():
    child._child().kill()
    assert read(SLOPPY["terms"]).status == "FETCHED"


@pytest.mark.parametrize("program", ["/no/such/python", "false"])
def test_a_child_that_cannot_run_is_not_the_pages_fault(program, monkeypatch):
    child.stop_child()
    monkeypatch.setattr(sys, "executable", program)
    with pytest.raises(ChildError):
        read(SLOPPY["terms"])
