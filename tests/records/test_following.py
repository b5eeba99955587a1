"""Following a folder's files as they grow."""

import json

import pytest

from frontierbolt import FrontierboltError
from frontierbolt.records import following
from frontierbolt.records.files import RotatingFiles
from frontierbolt.records.following import RecordFollower


@pytest.fixture
def follow(tmp_path):
    return lambda: RecordFollower(tmp_path / "pages", tmp_path / "reader.json")


@pytest.fixture
def append(tmp_path):
    def append(name, text):
        (tmp_path / "pages").mkdir(exist_ok=True)
        with (tmp_path / "pages" / f"{name}.jsonl").open("a") as file:
            file.write(text)

    return append


def lines(*numbers):
    return "".join(json.dumps({"n": number}) + "\n" for number in numbers)


def numbers(follower):
    return [record["n"] for record in follower.read()]


def test_each_record_comes_once_across_tasks_and_rotation(tmp_path, follow):
    follower, seen = follow(), []
    tasks = [RotatingFiles(tmp_path / "pages", str(task), ".jsonl", 30) for task in range(3)]
    for number in range(60):
        tasks[number % 3].add(lines(number).encode())
        tasks[number % 3].sync()
        seen += numbers(follower) if number % 7 == 0 else []
    for task in tasks:
        task.close()
    assert sorted(seen + numbers(follower)) == list(range(60))
    assert len(list((tmp_path / "pages").iterdir())) > 3


def test_earlier_records_are_skipped_and_a_partial_line_waits(follow, append):
    append("old", lines(1) + '{"n": ')
    follower = follow()
    append("killed", lines(2) + '{"n": ')
    append("slow", '{"n": ')
    assert numbers(follower) == [2]
    append("slow", "3}\n")
    assert numbers(follower) == [3]


def test_the_next_follower_starts_with_the_unread_records(follow, append):
    first = follow()
    append("a", lines(1, 2, 3))
    assert next(first.read()) == {"n": 1}
    first.close()

    second = follow()
    append("b", lines(4))
    assert numbers(second) == [2, 3, 4]
    second.close()

    append("c", lines(5))  # by the command
    assert numbers(follow()) == []


def test_the_position_holds_when_reparse_makes_the_lines_longer(tmp_path, follow, append):
    first = follow()
    append("a", lines(1, 2))
    next(first.read())
    first.close()
    (tmp_path / "pages" / "a.jsonl").write_text(lines(1000, 2000))
    assert numbers(follow()) == [2000]


def test_a_killed_reader_gets_its_last_record_again(follow, append, monkeypatch):
    monkeypatch.setattr(following, "_SAVE_SECONDS", 0)
    records = follow().read()
    append("a", lines(1, 2, 3))
    assert [next(records), next(records)] == [{"n": 1}, {"n": 2}]
    assert numbers(follow()) == [2, 3]


def test_a_deleted_file_is_passed_over(tmp_path, follow, append):
    records = follow().read()
    for name in 1, 2, 3:
        append(name, lines(name))
    next(records)
    (tmp_path / "pages" / "2.jsonl").unlink()
    assert list(records) == [{"n": 3}]


def test_damage_is_skipped_and_named(tmp_path, follow, append, caplog):
    follower = follow()
    append("a", "\0\0\n" + lines(1))
    assert numbers(follower) == [1]
    assert "a.jsonl is damaged: skipped line 1" in caplog.text

    (tmp_path / "reader.json").write_text("")
    with pytest.raises(FrontierboltError, match=r"reader\.json .* delete it"):
        follow()
