"""Every prefix, and seeded mutations, of a document of each kind. documents.py has the checks."""

import pytest

from parse.documents import (
    LINK,
    ROBOTS,
    SAMPLES,
    WORD,
    mutations,
    prefixes,
    read_robots,
    reader_for,
)

MUTATIONS = 300


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_document_is_read_or_refused_for_a_reason(name):
    sample = SAMPLES[name]
    read = reader_for(sample)
    whole = read(sample.body)
    assert whole["status"] == "FETCHED"
    assert name == "json" or LINK in whole["outlinks"] or WORD in whole["text"]
    for prefix in prefixes(sample.body):
        record = read(prefix)
        if not sample.metadata:  # only a sitemap or a feed must have links
            assert record["status"] == "FETCHED", prefix
    assert len({str(read(body)) for body in mutations(sample.body, MUTATIONS)}) > 1


def test_a_damaged_robots_file_is_read():
    assert read_robots(ROBOTS) == [True, False, True, False]
    for damaged in prefixes(ROBOTS), mutations(ROBOTS, 5 * MUTATIONS):
        assert {read_robots(body)[0] for body in damaged} == {True, False}
