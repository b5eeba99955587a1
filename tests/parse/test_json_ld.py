"""`--json-ld`."""

import pytest

from support.parsing import read

A, B = {"@type": "A"}, {"@type": "B"}


def record(*scripts, kind="application/ld+json"):
    markup = "".join(f'<script type="{kind}">{script}</script>' for script in scripts)
    return read(markup + "<p>Text", conf={"frontierbolt.json.ld": True}).page.record


@pytest.mark.parametrize(
    ("scripts", "objects"),
    [
        ([], []),
        ([" ", "null", "[]", "{}"], []),
        (['{"@type": "A"}', '{"@type": "B"}'], [A, B]),
        (['[{"@type": "A"}, [{"@type": "B"}]]'], [A, B]),
        (['{"@type": "A"};\n{"@type": "B"};'], [A, B]),
        (['{"@context": "c", "@graph": [{"@type": "A"}]}'], [{"@context": "c"} | A]),
        (['{"@type": "A", "@graph": {"@type": "B"}}'], [A, B]),
        (['<!-- {"@type": "A"} -->', '<![CDATA[{"@type": "B"}]]>'], [A, B]),
        (['//<![CDATA[\n[{"@type": "A"}]\n//]]>', '/*<![CDATA[*/{"@type": "B"}/*]]>*/'], [A, B]),
        (['{"a": "one\n\ttwo --> // &amp;"}'], [{"a": "one\n\ttwo --> // &amp;"}]),
        ([r'{"a": [NaN, 1e999, "\ud83d"]}'], [{"a": [None, None, "\ufffd"]}]),
    ],
)
def test_the_objects_are_one_list(scripts, objects):
    found = record(*scripts)
    assert (found["json_ld"], found.get("incomplete")) == (objects, None)


@pytest.mark.parametrize(
    "broken",
    ['{"a": 1,}', '{"a": "5" wide"}', "{{ product }}", '"text"', "[" * 99 + "]" * 99, "[" * 9999],
    ids=lambda script: script[:20],
)
def test_a_broken_script_is_noted_and_the_others_are_kept(broken):
    found = record('{"@type": "A"}', broken, '{"@type": "B"}')
    assert found["json_ld"] == [A, B]
    [note] = found["incomplete"]
    assert note.startswith("JSON-LD script 2 could not be read: ")


def test_only_scripts_of_its_type_are_read():
    assert record('{"@type": "A"}', kind="Application/LD+JSON; charset=utf-8")["json_ld"] == [A]
    assert record('{"@type": "A"}', kind="application/json")["json_ld"] == []


def test_a_script_in_xhtml_is_read_by_the_rules_of_xml():
    scripts = '<![CDATA[{"a": "<b> & c"}]]>', '{"a": "&lt;b&gt; &amp; c"}'
    markup = "".join(f'<script type="application/ld+json">{each}</script>' for each in scripts)
    page = read(markup, kind="application/xhtml+xml", conf={"frontierbolt.json.ld": True}).page
    assert page.record["json_ld"] == [{"a": "<b> & c"}] * 2
