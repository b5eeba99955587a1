import pytest

from frontierbolt.storm.grouping import task_index, tasks_grouped_by


@pytest.mark.parametrize(
    ("value", "indexes"),
    [
        ("example.org", [1, 3, 63]),
        ("127.0.1.7", [1, 3, 35]),
        ("bücher.example", [0, 3, 7]),
        ("😀.example", [1, 2, 62]),
        ("", [1, 3, 31]),
        ("a-rather-long-name.co.uk", [2, 0, 52]),
    ],
)
def test_a_value_goes_to_the_task_that_storms_choose_task_index_gave(value, indexes):
    assert [task_index(value, tasks) for tasks in (3, 4, 64)] == indexes


@pytest.mark.parametrize(
    ("grouping", "tasks"),
    [
        ({"type": "FIELDS", "fields": ["key"]}, 2),
        ({"type": "FIELDS", "fields": ["key", "url"]}, 1),
        ({"type": "SHUFFLE"}, 1),
    ],
)
def test_only_a_grouping_by_the_field_alone_divides_the_tuples(grouping, tasks):
    context = {
        "stream->target->grouping": {"default": {"fetcher": grouping}},
        "task->component": {"1": "__acker", "2": "fetcher", "3": "fetcher", "4": "spout"},
    }
    assert tasks_grouped_by("key", context) == tasks
