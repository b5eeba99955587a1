"""The Storm settings that a topology needs for its Python components to be safe."""

from collections.abc import Iterator, Mapping
from typing import Any

from frontierbolt.storm import serializer

# Python's dicts, lists and long floats arrive in Java as these classes. Storm registers none of
# them with Kryo, and an unregistered class kills the worker when a tuple crosses to another.
_KRYO_CLASSES = (
    "org.apache.storm.shade.net.minidev.json.JSONObject",
    "org.apache.storm.shade.net.minidev.json.JSONArray",
    "java.math.BigDecimal",
)


def topology_config(overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return a `Topology.config` with Kryo registrations and safe timeouts, plus `overrides`."""
    config: dict[str, Any] = {
        "topology.enable.message.timeouts": True,  # off in local mode unless asked for
        "topology.message.timeout.secs": 60,
        "topology.max.spout.pending": 1000,
        "topology.spout.recvq.skips": 0,  # an idle spout answers slowly: look for acks every time
        "topology.shellbolt.max.pending": 1000,  # with Storm's 100, a page's links fill the queue
        "frontierbolt.revisit.failed": True,  # or three 5xx in a row end a page's visits for good
        **(overrides or {}),
    }
    registered = config.get("topology.kryo.register") or []
    if isinstance(registered, str | Mapping):
        registered = [registered]
    config["topology.kryo.register"] = [*registered, *_unregistered(registered)]
    return config


def unsafe_settings(conf: Mapping[str, Any]) -> Iterator[str]:
    """Describe each of Storm's settings that would lose work or kill a worker."""
    several_workers = str(conf.get("topology.workers") or 1) != "1"
    needs_classes = several_workers and not serializer.is_in_use(conf)
    if needs_classes and _unregistered(conf.get("topology.kryo.register")):
        yield (
            "topology.kryo.register lacks the JSON classes, so the first metadata to cross between "
            "workers will kill one: use `config = frontierbolt.topology_config()`"
        )
    if str(conf.get("topology.acker.executors")) == "0":
        yield "topology.acker.executors is 0, so no failed tuple is replayed: set it to 1 or more"
    if str(conf.get("topology.enable.message.timeouts")).lower() == "false":
        yield (
            "topology.enable.message.timeouts is false, so a lost tuple is never replayed: "
            "set it to true"
        )
    if str(conf.get("topology.producer.batch.size") or 1) != "1":
        yield (
            f"topology.producer.batch.size is {conf['topology.producer.batch.size']!r}, so a "
            "Python bolt's acks can be held back indefinitely: set it to 1"
        )


def _unregistered(registered: object) -> list[str]:
    # Storm takes names, and maps of names to serializers, in a list; it hands on a single map.
    return [name for name in _KRYO_CLASSES if repr(name) not in repr(registered)]
