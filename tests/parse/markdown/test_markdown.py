"""A page's main content as Markdown."""

import subprocess
import sys

import pytest
from benchmarks.markdown_score import MANUALS, code_kept, f1, without_list_numbers
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from frontierbolt.parse.errors import PageError
from frontierbolt.parse.markdown.convert import to_markdown

URL = "https://example.com/docs/page.html"
TEXT = (
    "The lock keeper opens the upper gates once the water in the chamber has reached their level."
)
CONTENT = f"<h1>Locks</h1><p>{TEXT}</p>"
MENU = '<a href="/">Home</a> <a href="/about">About us</a>'


def convert(content):
    return to_markdown(f"<main>{content}</main>", URL)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<h1>A</h1><h3>B</h3><p>c <b>d</b> <tt>e</tt>", "# A\n\n### B\n\nc **d** `e`"),
        ("<ol><li>a<ul><li>b</ul><li>c</ol>", "1. a\n   - b\n2. c"),
        (
            "<table><tr><th>a<th>b<tr><td>1|2<td>3</table>",
            "| a | b |\n| --- | --- |\n| 1\\|2 | 3 |",
        ),
        ('<a href="../a b" title="tip">x</a>', "[x](https://example.com/a%20b)"),
        ('<a href="#part">x</a>', f"[x]({URL}#part)"),
        ('<img src="a.png" alt="A lock">', "![A lock](https://example.com/docs/a.png)"),
        ('<img src="data:image/png;base64,AAAA" alt="A lock">', "A lock"),
        ('<a href=" JavaScript:go()">x</a>', "x"),
        ('<a href="java&#9;script:go()">x</a>', "x"),
        ('<h2>A<a class="headerlink" href="#a">¶</a></h2>', "## A"),
        ('<h2><a href="#a">A</a></h2>', "## A"),
        ('impl !<a href="/s">Send</a>', "impl \\![Send](https://example.com/s)"),
        ("<p>2<sup>31</sup>", "2^31^"),
        ("<p>101<sub>2</sub>", "101~2~"),
        ("<details><summary><h4>a</h4></summary>b</details>", "#### a\n\nb"),
        (
            "<table><tr><th>a<th>b<tr><td>1<td><pre>x | y\nz</pre></table>",
            "| a | b |\n| --- | --- |\n| 1 | `x \\| y` `z` |",
        ),
        (
            "<table><tr><td>a<td>b<tr><td>1<td><pre>x</pre></table>",
            "| a | b |\n| --- | --- |\n| 1 | `x` |",
        ),
        (
            "<table><tr><th>a<th>b<tr><td><h3>1</h3><td>2</table>",
            "| a | b |\n| --- | --- |\n| **1** | 2 |",
        ),
        ("<p><label>pip</label><label>conda</label>", "pip conda"),
        ("<p>--dry-run, a + b = 3.5<p>3.10", "--dry-run, a + b = 3.5\n\n3.10"),
        ("<svg><text>BEGIN</text><text>WORK</text></svg>", "BEGIN WORK"),
        ("<p>a<script>b</script><button>Copy</button>", "a"),
    ],
)
def test_structure_is_kept(content, expected):
    assert convert(content) == expected


@pytest.mark.parametrize(
    "text",
    ["# a", "1. a", "- a", "+ a", "> a", "---", "```", "*a* `b` [c](d)", "<b>a</b> &amp;", "a\\-b"],
)
def test_text_does_not_become_markup(text):
    markdown = convert(f"<p>{text.replace('&', '&amp;').replace('<', '&lt;')}</p>")

    rendered = LexborHTMLParser(MarkdownIt().render(markdown)).body
    assert [node.tag for node in rendered.css("body *")] == ["p"]
    assert rendered.text().strip() == text


@pytest.mark.parametrize(
    ("content", "language"),
    [
        ("<pre>if a:\n\n\n    b\\-*</pre>", ""),
        ('<pre><code class="language-py">if a:<br><br><br>    b\\-*</code></pre>', "py"),
        ('<div class="highlight-c"><div><pre><a href="x">if</a> a:\n\n\n    b\\-*</pre>', "c"),
        (
            '<pre data-lang="sh"><div>if a:</div><div></div><div><br></div><div>    b\\-*</div>',
            "sh",
        ),
        ('<pre><span class="linenos">1</span>if a:\n\n\n    b\\-*</pre>', ""),
        ('<table><td class="linenos"><pre>1\n2</pre><td><pre>if a:\n\n\n    b\\-*</pre>', ""),
        ("<ul><li>Then:<blockquote><pre>if a:\n\n\n    b\\-*</pre></blockquote></ul>", ""),
        ("<div hidden><pre>if a:\n\n\n    b\\-*</pre></div>", ""),
        (
            '<div class="fragment"><div class="line">if a:</div><div class="line"></div>'
            '<div class="line"></div><div class="line">    b\\-*</div></div>',
            "",
        ),
    ],
)
def test_code_is_kept_line_for_line(content, language):
    fences = [token for token in MarkdownIt().parse(convert(content)) if token.type == "fence"]

    assert [(fence.info, fence.content) for fence in fences] == [
        (language, "if a:\n\n\n    b\\-*\n")
    ]


FRACTION = "<mfrac><mn>7</mn><mn>9</mn></mfrac>"
TEX = r'<annotation encoding="application/x-tex">\frac{7}{9}</annotation>'
KATEX = (
    '<span class="katex"><span class="katex-mathml"><math><semantics>{}</semantics></math></span>'
    '<span class="katex-html" aria-hidden="true">97</span></span>'
)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (KATEX.format(FRACTION + TEX), r"$\frac{7}{9}$"),
        (KATEX.format(FRACTION), "7/9"),
        (f'<span class="katex-display">{KATEX.format(TEX)}</span>', r"$$\frac{7}{9}$$"),
        (r'<span class="math notranslate">\(\alpha_1 * b\)</span>', r"$\alpha_1 * b$"),
        (r'<span class="arithmatex">\(a\)</span><code>b</code>', "$a$`b`"),
        (r'<img class="math" src="a.png" alt="\alpha">', r"$\alpha$"),
        (r'<img class="formulaInl" src="a.png" alt="$\alpha$">', r"$\alpha$"),
        (r'<span class="MathJax">a</span><script type="math/tex">\alpha</script>', r"$\alpha$"),
        (
            f'<mjx-container><i aria-hidden="true">97</i><math>{FRACTION}</math></mjx-container>',
            "7/9",
        ),
        (
            r'<span class="mwe-math-element"><span style="display: none"><math alttext="\pi">'
            r'</math></span><img src="a.svg" alt="\pi"></span>',
            r"$\pi$",
        ),
        (r'<span class="math">\(&lt;b>[a](b)\)</span>', "$< b>[a] (b)$"),
        ('<span class="math">a * b</span>', r"a \* b"),
    ],
    ids=range(12),
)
def test_a_formula_is_written_once(formula, expected):
    assert convert(f"<p>So {formula} holds") == f"So {expected} holds"


def test_a_page_about_math_is_not_one_formula():
    content = f'<p>So {KATEX.format(TEX)}<p><img src="/a.png" alt="Pie">'

    assert convert(f'<div class="math">{content}</div>') == convert(content)


def test_a_title_that_is_never_closed_is_not_moved_into_itself():
    assert to_markdown("<title>Locks</title><h1><main>Locks</main>", URL) == "Locks"


def test_a_displayed_formula_keeps_its_number():
    formula = '<div class="math"><span class="eqno">(1)</span>\\[a \\\\\n b\\]</div>'

    assert convert(f"<p>So</p>{formula}holds") == "So\n\n(1)\n\n$$a \\\\ b$$\n\nholds"


@pytest.mark.parametrize(
    "tabs",
    [
        '<div class="tabbed-set"><input type="radio"><div class="tabbed-labels"><label>pip</label>'
        '<label>conda</label></div><div class="tabbed-content"><div class="tabbed-block">a</div>'
        '<div class="tabbed-block">b</div></div></div>',
        '<div><div><div role="tablist"><button role="tab">pip</button><button role="tab">conda'
        '</button></div></div><div role="tabpanel">a</div><div role="tabpanel" hidden>b</div>'
        "</div>",
    ],
    ids=["MkDocs", "ARIA"],
)
def test_each_tab_is_below_its_label(tabs):
    assert convert(tabs * 2).split("\n\n") == ["pip", "a", "conda", "b"] * 2


def shadow(content):
    return f'<template shadowrootmode="open">{content}</template>'


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (f"<x-app>{shadow('<nav>Up</nav><main><h1>a</h1><p>b</main>')}</x-app>", "# a|b"),
        (
            f"<x-card>{shadow('<h2><slot name=t>no</slot></h2><slot></slot><p><slot name=u>c')}"
            "<p>b</p><span slot=t>a</span></x-card>",
            "## a|b|c",
        ),
        (
            f"<x-a>{shadow('<x-b>' + shadow('<p>a<p><slot name=i></slot><p>c') + '<slot slot=i>')}"
            "b</x-a>",
            "a|b|c",
        ),
        (
            '<main><p>a</p><!--$?--><template id="B:0"></template><p>Loading...</p><!--/$--><p>d'
            '</main><div hidden id="S:0"><p>b</p><template id="P:1"></template></div>'
            '<div hidden id="S:1"><p>c</div>',
            "a|b|c|d",
        ),
        (
            f'<main>Loading...</main><div hidden id="later">{CONTENT}</div>',
            f"Loading...|# Locks|{TEXT}",
        ),
        (f'<main>{CONTENT}</main><div hidden id="later">Thanks</div>', f"# Locks|{TEXT}"),
        ('<p>a</p><div hidden id="S:0"><template id="B:0"></template></div>', "a"),
    ],
    ids=range(7),
)
def test_content_is_where_a_browser_shows_it(page, expected):
    assert to_markdown(page, URL).split("\n\n") == expected.split("|")


def test_a_table_that_compares_programs_keeps_their_lines():
    markdown = convert("<table><tr><th>a<th>b<tr>" + "<td><pre>if a:\n  b</pre>" * 2)

    assert markdown.count("```\nif a:\n  b\n```") == 2


def test_code_cannot_close_its_fence():
    assert convert("<pre>```\na\n```</pre>") == "````\n```\na\n```\n````"


@pytest.mark.parametrize(
    "page",
    [
        f"<div>{TEXT}</div><main>{CONTENT}</main>",
        f'<div role="main"><nav>{MENU}</nav>{CONTENT}</div><p>Small print',
        f"<p>Welcome</p><article>{CONTENT}</article>",
        f"<header>Canals</header>{CONTENT}<aside>{MENU}</aside><footer>2020</footer>",
        f'<div class="navheader">Up</div>{CONTENT}<div id="pageFooter">2020</div>',
        f'<div><b>Canals since 1790</b><ul class="menu"><li>Home</ul></div>{CONTENT}',
        f"<div>{MENU}</div>{CONTENT}<p>Next: <a rel=next href=b>Weirs</a></p>",
        f'<div class="has-sidebar">{CONTENT}</div>',
        f"<table><tr><td>{CONTENT}</table>",
        f'<main>{CONTENT}<ol class="comment-list"><li>{TEXT}</ol></main>',
        f'<main><div class="td-sidebar">{MENU * 2}</div>{CONTENT}</main>',
        f"<nav>{MENU * 200}</nav>{CONTENT}",
        f'<div id="content">{CONTENT}</div><div>{MENU * 2}</div>',
        f'<h1><a href="/">Canals</a></h1>{CONTENT}',
        "<font>" * 1500 + CONTENT,
        f'<title>Canals: Locks</title><div class="header"><div class="summary">{MENU}</div>'
        f'<div class="headertitle"><div class="title">Locks</div></div></div><p>{TEXT}',
        f"<title>Locks - Canals</title><header>{MENU}<h1>Locks</h1></header><main>{TEXT}</main>",
        f'<main>{CONTENT}<div id="pagination">Page 1 of 2 <a href="2">Next</a></div></main>',
        f'<main>{CONTENT}<div class="newsletter"><h3>News</h3><p>Join us.<input></div></main>',
    ],
    ids=range(19),
)
def test_only_the_main_content_is_kept(page):
    assert to_markdown(page, URL) == f"# Locks\n\n{TEXT}"


def test_a_section_about_navigation_is_content():
    page = f'{CONTENT}<div class="section" id="navigation"><h2>Navigation</h2>Keep right.</div>'

    assert to_markdown(page, URL).endswith("## Navigation\n\nKeep right.")


@pytest.mark.parametrize("name", ["id=pagination", "class=sharing", "id=breadcrumbs"])
@pytest.mark.parametrize("heading", ["<h2>Pages</h2>", ""])
def test_a_section_is_not_removed_for_its_name(name, heading):
    markdown = convert(
        f"{CONTENT * 3}<div {name}>{heading}<p>Each page has ten locks. {TEXT}</div>"
    )

    assert "Each page has ten locks." in markdown


@pytest.mark.parametrize("page", [f"<h1>Index</h1><nav>{MENU * 3}</nav>", f"<p>{MENU}" * 3])
def test_a_page_that_is_only_links_keeps_them(page):
    assert to_markdown(page, URL).count("[Home](https://example.com/)") == 3


def test_a_list_of_articles_is_kept_whole():
    assert convert(f"<article>{TEXT}</article><article>Weirs</article>") == f"{TEXT}\n\nWeirs"


@pytest.mark.parametrize("page", ["", "<frameset><frame src=a></frameset>", "<title>A</title>"])
def test_a_page_without_content_gives_nothing(page):
    assert to_markdown(page, URL) == ""


def test_an_article_loses_what_surrounds_it_and_keeps_its_structure():
    first, second, third = (" ".join([f"Day {day}. {TEXT}"] * 8) for day in "123")
    stories = "".join(f"<li><a href=/{n}>Weir number {n} is open again</a>" for n in range(5))
    page = f"""<meta property="og:type" content="article"><main><h1>Locks</h1>
        <div class="article-body"><p>{first}<h2>Later</h2><p>{second} <a href="map">Map</a>
        <ul><li>Bring a rope<li>Bring a windlass</ul><p>{third}</div>
        <div><h3>Most read</h3><ul>{stories}</ul></div>"""

    assert to_markdown(page, URL).split("\n\n") == [
        "# Locks",
        first,
        "## Later",
        f"{second} [Map](https://example.com/docs/map)",
        "- Bring a rope\n- Bring a windlass",
        third,
    ]


def test_a_manual_that_calls_itself_an_article_keeps_its_images():
    page = f'<main itemprop="articleBody">{CONTENT * 9}<img src="/a.png" alt="Gates"></main>'

    assert to_markdown(page, URL).endswith("![Gates](https://example.com/a.png)")


def test_a_page_nested_too_deep_is_an_error_and_the_next_is_converted():
    with pytest.raises(PageError, match="nested too deep"):
        convert("<div>a" * 1500)
    assert convert("b") == "b"


def test_huge_spans_do_not_make_a_huge_table():
    markdown = convert("<table><tr><td colspan=999999999 rowspan=999999999>a<td>b</table>")

    assert markdown.startswith("| a |")
    assert len(markdown) < 20_000


def test_the_caller_does_not_import_trafilatura():
    code = "import sys, frontierbolt.parse.markdown.convert; sys.exit('trafilatura' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("manual", MANUALS[:4], ids=lambda manual: manual.package)
def test_debian_manuals(manual):
    samples = manual.samples(12)
    if not samples:
        pytest.skip(f"{manual.package} is not installed")

    outputs = [to_markdown(sample.markup, sample.url) for sample in samples]

    kept, blocks = code_kept(samples, outputs)
    assert f1(samples, without_list_numbers(outputs)) >= 0.97
    assert kept >= 0.97 * blocks > 0
