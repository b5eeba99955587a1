"""Which task Storm's fields grouping gives a tuple to."""

import functools
import struct
from collections.abc import Mapping
from typing import Any


def tasks_grouped_by(field: str, context: Mapping[str, Any]) -> int:
    """Return how many tasks share this component's default stream by `field` alone, or else 1."""
    groupings = context.get("stream->target->grouping", {}).get("default", {})
    targets = [name for name, grouping in groupings.items() if grouping.get("fields") == [field]]
    owners = list(context.get("task->component", {}).values())
    return max([1, *map(owners.count, targets)])


@functools.lru_cache(maxsize=10_000)
def task_index(value: str, tasks: int) -> int:
    """Return the task for a value, by Java's hash of a list that holds only that string."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", value.encode("utf-16-be", "surrogatepass")):
        code = (31 * code + unit) % 2**32
    signed = (31 + code + 2**31) % 2**32 - 2**31
    return signed % tasks
