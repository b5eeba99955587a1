"""Pages that call themselves articles: the extractor is checked against their structure."""

import pytest

from frontierbolt.parse.markdown.convert import to_markdown

URL = "https://example.com/news/locks"
ARTICLE = '<meta property="og:type" content="article">'
NOTICE = "<p>We and our partners store cookies on your device, to measure what you read here.</p>"


def paragraphs(*days):
    text = "the lock keeper opened the upper gates, once the water had reached their level."
    return "".join(f"<p>{f'On day {day} {text} ' * 3}</p>" for day in days)


def days_in(markdown):
    return [int(line.split()[2]) for line in markdown.splitlines() if line.startswith("On day")]


@pytest.mark.parametrize("box", ['<div id="cookie-notice">', '<div class="content">', "<article>"])
@pytest.mark.parametrize("main", ["<main>{}</main>", "<article><h1>News</h1>{}</article>"])
def test_a_long_notice_does_not_replace_a_short_article(box, main):
    page = ARTICLE + main.format("<h2>Locks</h2><p>Closed today.</p>") + box + NOTICE * 12

    markdown = to_markdown(page, URL)

    assert "## Locks\n\nClosed today." in markdown
    assert "cookies" not in markdown or "<main>" not in page


@pytest.mark.parametrize(
    "page",
    [
        '<article><div class="article-body">{}</div>{}<div class="article-body">{}</div></article>',
        '<main><div class="entry-content">{}</div>{}<div class="after-ad">{}</div></main>',
        '<main><article class="post">{}</article>{}<section><div>{}</div></section></main>',
        '<div><div class="post-content">{}</div>{}<div class="more">{}</div></div>',
    ],
    ids=range(4),
)
@pytest.mark.parametrize(
    "rest", [paragraphs(6), paragraphs(6) + "<h2>End</h2><p>It shut.</p>"], ids=["long", "short"]
)
def test_an_article_goes_on_after_an_advertisement(page, rest):
    advert = (
        '<div class="ad"><p>Buy a narrowboat today, and pay nothing until the summer comes.</div>'
    )

    markdown = to_markdown(ARTICLE + page.format(paragraphs(1, 2, 3, 4, 5), advert, rest), URL)

    assert days_in(markdown) == [1, 2, 3, 4, 5, 6]
    assert markdown.endswith("## End\n\nIt shut.") == ("End" in rest)
    assert "narrowboat" not in markdown


LINKS = '<ul><li><a href="/a">Map</a><li><a href="/b">Tides</a></ul>'
LINK_LIST = "- [Map](https://example.com/a)\n- [Tides](https://example.com/b)"
FIGURE = '<figure><img src="/a.png" alt="Gates"><figcaption>At dawn</figcaption></figure>'


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (LINKS, LINK_LIST),
        (f"<h2>Sources</h2><p>See:</p><div>{LINKS}</div>", f"## Sources\n\nSee:\n\n{LINK_LIST}"),
        (FIGURE, "![Gates](https://example.com/a.png)\n\n*At dawn*"),
        ('<p><img src="/a.png" alt="Gates"></p>', "![Gates](https://example.com/a.png)"),
        (
            '<figure><img src="/a.png" alt="Gates"><figcaption>Gates</figcaption></figure>',
            "(https://example.com/a.png)\n\n*Gates*",
        ),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("page", ["{part}<div>{a}{b}</div>", "{a}{part}{b}", "{a}{b}{part}"])
def test_an_article_keeps_its_lists_and_figures(page, part, expected):
    content = page.format(a=paragraphs(1, 2), b=paragraphs(3, 4), part=part)

    assert expected in to_markdown(f"{ARTICLE}<article><h1>Locks</h1>{content}</article>", URL)


@pytest.mark.parametrize(
    "box",
    [
        f'<div class="related-stories">{NOTICE}</div>',
        f'<article><h3><a href="/other">Weirs</a></h3>{NOTICE}</article>',
        f'<div id="comments">{NOTICE * 9}</div>',
        '<p>Read more: <a href="/other">All about the cookies that our baker makes</a></p>',
    ],
    ids=range(4),
)
def test_an_article_loses_the_boxes_in_it(box):
    page = f"{ARTICLE}<article>{paragraphs(1, 2)}{box}{paragraphs(3, 4)}</article>"

    markdown = to_markdown(page, URL)

    assert days_in(markdown) == [1, 2, 3, 4]
    assert "cookies" not in markdown


@pytest.mark.parametrize(
    "declaration",
    [
        '<script type="application/ld+json">{"@type": "DiscussionForumPosting"}</script>',
        '<script type="application/ld+json">{"@type": ["WebPage", "QAPage"]}</script>',
        '<body itemtype="https://schema.org/DiscussionForumPosting">',
    ],
    ids=range(3),
)
@pytest.mark.parametrize("landmark", ["main", "div"])
def test_a_thread_keeps_its_replies(declaration, landmark):
    replies = '<div id="comments"><ol class="comment-list"><li>Me too.<li>Oil them.</ol></div>'
    thread = f"<article><h1>Stiff gates</h1>{paragraphs(1, 2, 3)}</article>{replies}"

    markdown = to_markdown(f"{ARTICLE}{declaration}<{landmark}>{thread}", URL)

    assert markdown.endswith("1. Me too.\n2. Oil them.")
