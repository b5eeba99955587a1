"""`--each`, `:contains()`, `::number` and `::url()`."""

import re

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.parse.fields.numbers import first_number
from frontierbolt.parse.revisits import Revisits
from frontierbolt.records.fingerprint import Fingerprint
from frontierbolt.settings.content import ContentSettings
from support.parsing import SITE, read

SHOP = """<base href="/shop/"><h1>Kettles</h1><ul>
<li class=product data-sku=A><a href=a>Steel</a> <b class=price>1.299,50 €</b><ul><li>hot</ul>
<li class=product data-sku=B><a href=b>Glass</a> Sold out
<li class="product new"><a href=c>Iron</a> <b class=price>$5</b><ul><li data-sku=x>big<li>old</ul>
</ul>"""


def conf(*fields, each=""):
    return {"frontierbolt.fields": list(fields), "frontierbolt.each": each}


def value(markup, definition):
    return read(markup, conf=conf(definition)).page.record["x"]


def column(markup, each, definition):
    return [
        item["x"] for item in read(markup, conf=conf(definition, each=each)).page.record["items"]
    ]


def test_a_missing_value_is_null_in_its_own_item():
    fields = "title=a", "url=a::url()", "price=.price::number", "group=:root h1"
    record = read(SHOP, conf=conf(*fields, each=".product, .new")).page.record
    assert record["items"] == [
        {"title": "Steel", "url": f"{SITE}/shop/a", "price": 1299.5},
        {"title": "Glass", "url": f"{SITE}/shop/b", "price": None},
        {"title": "Iron", "url": f"{SITE}/shop/c", "price": 5},
    ]
    assert (record["url"], record["title"], record["group"]) == (f"{SITE}/page", None, "Kettles")
    assert "price" not in record


@pytest.mark.parametrize(
    ("definition", "values"),
    [
        ("x=:scope::attr(data-sku)", ["A", "B", None]),
        ("x=::attr(data-sku)", ["A", "B", "x"]),
        ("x=.product::attr(data-sku)", ["A", "B", None]),
        ("x=:scope::text", [None, "Sold out", None]),
        ("x=:scope", ["Steel 1.299,50 € hot", "Glass Sold out", "Iron $5 big old"]),
        ("x=:scope > ul > :last-child", ["hot", None, "old"]),
        ("x[]=ul li", [["hot"], [], ["big", "old"]]),
        ("x=h1", [None] * 3),
        ("x=:scope:contains('Sold out') a", [None, "Glass", None]),
    ],
)
def test_a_selector_sees_the_item_and_what_is_inside_it(definition, values):
    assert column(SHOP, ".product", definition) == values


def test_an_item_may_go_on_in_its_siblings_but_not_in_the_next_items():
    markup = "<dl><dt>a<dd>1<dd>2<dt>b<dt><i>4</i><dd>3</dl>"
    assert column(markup, "dt", "x[]=:scope ~ dd") == [["1", "2"], [], ["3"]]
    assert column(markup, "dt", "x=i, :scope + dd::number") == [1, None, 4]


def test_items_are_empty_without_a_match_and_null_without_html():
    settings = conf("x=a", each=".product")
    assert read("<p>About us", conf=settings).page.record["items"] == []
    assert read("text", kind="text/plain", conf=settings).page.record["items"] is None
    assert (
        read(f"<meta name=robots content=noindex>{SHOP}", conf=settings).page.record["items"]
        is None
    )


def test_nested_items_end_at_a_limit_and_say_so():
    record = read("<div>" * 1000 + "x" * 100_000, conf=conf("x=:scope", each="div")).page.record
    assert len(record["items"]) == 10
    assert record["incomplete"][0].startswith("the field items has only its first 10 values")


@pytest.mark.parametrize(
    ("definition", "found"),
    [
        ("x=th:contains('Net weight') + td", "2 kg"),
        ('x=tr:contains("weight"):not(:contains(Net)) td::number', 3),
        ("x=tr:has(th:contains(Gross)) td", "3 kg"),
        ("x=th:contains('net') + td", None),
        (r"x=td:contains('it\'s (a, b)::text, \e9')::attr(id)", "odd"),
        ("x=td[title=':contains(x), :scope']::attr(id)", "odd"),
    ],
)
def test_contains(definition, found):
    markup = """<table><tr><th><b>Net</b>\n weight<td>2 kg<tr><th>Gross weight<td>3 kg
        <td id=odd title=":contains(x), :scope">it's (a, b)::text, é</table>"""
    assert value(markup, definition) == found


# fmt: off
NUMBERS = {
    "1.299,50 €": 1299.5, "$1,299.50": 1299.5, "1 299 kr": 1299, "1\u202f299,00\xa0€": 1299.0,
    "CHF 1’299.50": 1299.5, "₹1,29,999.00": 129999.0, "Rp 1.500.000": 1500000, "1.299 €": 1299,
    "1 299,-": 1299, "Rs.499": 499, "$.75": 0.75, "35€99": 35.99, "35€20€": 35,
    "１，２００円": 1200,
    "0.125": 0.125, "0,125 l": 0.125, "1,234.567": 1234.567, "1234.567": 1234.567, "3.1416": 3.1416,
    "-5": -5, "−3,5 °C": -3.5, "-$5.00": -5.0, "$-5": -5, "- 5,00 €": -5.0, "Sale -20%": -20,
    "-EUR 5": -5, "SKU-123": 123, "Tea - $5": 5, "10-20": 10, "$10 – $20": 10, "12.99 15.99": 12.99,
    "4.5 out of 5": 4.5, "4,5/5": 4.5, "(1,234 reviews)": 1234, "3 4": 3, "1, 2, 3": 1,
    "Only 3.": 3, "12,50 100 g": 12.5, "2 1000": 2, "Free": 0, "GRATIS!": 0, "Free shipping": None,
    "Sold out": None, "": None, "9" * 5000: None,
}
# fmt: on


@pytest.mark.parametrize(("text", "number"), NUMBERS.items(), ids=lambda each: ascii(each)[:30])
def test_numbers(text, number):
    assert repr(first_number(text)) == repr(number)


@pytest.mark.parametrize(
    ("markup", "definition", "found"),
    [
        ("<p><sup>$</sup>1,299<sup>99</sup>", "x=p::number", 1299.99),
        ("<p>19,<sup>90 €</sup>", "x=p::number", 19.9),
        ("<p>19 €<sup>90</sup>", "x=p::number", 19.9),
        ("<p>9.99<sup>1</sup>", "x=p::number", 9.99),
        ("<p><del>20</del><ins>15</ins>", "x=p::number", 20),
        ("<p><del>20</del><ins>15</ins>", "x=ins, p:not(:has(ins))::number", 15),
        ("<p>Price: <s>9</s> 7", "x=p::text::number", 7),
        ("<p>1.250 kg", "x=p::number(.)", 1.25),
        ("<p>1,799 €", "x=p::number(',')", 1.799),
        ("<p>1.001,799 €", "x=p::number(,)", 1001.799),
        ("<p data-lat=-51.507>", "x=p::attr(data-lat)::number", -51.507),
        ("<p title='1.299 €'>", "x=p::attr(title)::number", 1299),
        ("<p>Sold out<p>5", "x=p::number", None),
        ("<p>Sold out<p>5", "x[]=p::number", [None, 5]),
        ("<p title=3>Ask", "x=p::number, p::attr(title)::number", 3),
    ],
)
def test_number_endings(markup, definition, found):
    assert value(markup, definition) == found


@pytest.mark.parametrize(
    ("markup", "selector", "url"),
    [
        ("<a></a><a href=' ../b c?x=1#reviews '>", "a::url()", f"{SITE}/b%20c?x=1#reviews"),
        ("<a href=//other.test>", "a::attr(href)::url", "http://other.test/"),
        ("<a href=mailto:shop@site.test>", "a::url()", "mailto:shop@site.test"),
        ("<a href='javascript:buy()'>", "a::url()", None),
        ("<a href=#>", "a::url()", None),
        ("<img src=''>", "img::url(src)", None),
        ("<img src=blank.gif data-src=a.png>", "img::url()", f"{SITE}/shop/a.png"),
        ("<img src=blank.gif data-src=a.png>", "img::url('src')", f"{SITE}/shop/blank.gif"),
        ("<img src=data:, srcset='a.png, b.png 1.5x'>", "img::url()", f"{SITE}/shop/b.png"),
        (
            "<img srcset='a 90w,w_1,h_2/b 800w, c 400w'>",
            "img::url(srcset)",
            f"{SITE}/shop/w_1,h_2/b",
        ),
    ],
)
def test_url_endings(markup, selector, url):
    assert value(f"<base href=/shop/>{markup}", f"x={selector}") == url


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        (conf(each="li"), "name at least one with --field"),
        (conf("x=a", each="li::text"), "goes in a field"),
        (conf("x=a", each="li >"), "'li >' is not one"),
        (conf("x=a", "items=:root a", each="li"), "another name than 'items'"),
        (conf("x=a", "title=:root h1", each="li"), "another name than 'title'"),
        (conf("json_ld=a") | {"frontierbolt.json.ld": True}, "another name than 'json_ld'"),
        *(
            (conf(f"x={selector}"), "is not one")
            for selector in ["a::", "a::numbr", "a::number(x)", "a::text::url(x)", "a:contains()"]
        ),
    ],
)
def test_a_mistake_is_refused(settings, phrase):
    with pytest.raises(SettingsError, match=re.escape(phrase)):
        ContentSettings.read(settings)


def test_a_users_own_items_and_json_ld_are_theirs():
    record = read(SHOP, conf=conf("items[]=a"), extract=lambda page: {"json_ld": 1}).page.record
    assert (record["items"], record["json_ld"]) == (["Steel", "Glass", "Iron"], 1)


def test_a_change_in_an_item_is_a_change_of_the_page():
    settings = conf("sku=::attr(data-sku)", each=".product")
    old, same, new = (
        Fingerprint.of(read(markup, conf=settings).page.record)
        for markup in (SHOP, SHOP, SHOP.replace("sku=B", "sku=C"))
    )
    assert (same.differs_from(old), new.differs_from(old)) == (False, True)


@pytest.mark.parametrize("change", [{"frontierbolt.each": "li"}, {"frontierbolt.json.ld": True}])
def test_a_new_setting_voids_the_validators(change):
    record = read(SHOP, conf=conf("x=a"), metadata={"protocol.etag": ["1"]}).page.record
    assert "protocol.etag" in Revisits(conf("x=a")).metadata_for(record, conditional=True)
    assert "protocol.etag" not in Revisits(conf("x=a") | change).metadata_for(
        record, conditional=True
    )
