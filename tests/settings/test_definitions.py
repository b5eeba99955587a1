"""Parsing settings, and the config that a topology needs."""

import pytest

from frontierbolt import SettingsError, topology_config
from frontierbolt.settings.catalogue import GROUPS
from frontierbolt.settings.frontier import FrontierSettings
from frontierbolt.settings.status import KeySettings, MetadataSettings, ScheduleSettings
from frontierbolt.settings.updater import CacheSpec, UpdaterSettings
from frontierbolt.storm.defaults import unsafe_settings


@pytest.mark.parametrize("group", GROUPS)
def test_every_default_is_valid_also_as_text(group):
    defaults = {d.key: d.default for d in group.definitions().values() if d.default is not None}
    as_text = {
        key: [*map(str, value)] if isinstance(value, tuple) else str(value)
        for key, value in defaults.items()
    }
    assert group.read(as_text) == group.read(defaults) == group()


@pytest.mark.parametrize(
    ("value", "expected"),
    [("a,b", ("a,b",)), ('["a", "b"]', ("a", "b")), (["a", 1], ("a", "1")), ([], ())],
)
def test_a_list_may_be_one_string_or_its_json(value, expected):
    assert MetadataSettings.read({"metadata.transfer": value}).transfer == expected


@pytest.mark.parametrize(
    ("group", "key", "value", "remedy"),
    [
        (UpdaterSettings, "urlfrontier.batch.size", "lots", "a whole number"),
        (UpdaterSettings, "urlfrontier.batch.size", 1.5, "a whole number"),
        (UpdaterSettings, "urlfrontier.batch.size", True, "a whole number"),
        (UpdaterSettings, "urlfrontier.max.messages.in.flight", 0, "1 or more"),
        (UpdaterSettings, "urlfrontier.cache.expireafter.sec", "nan", "a number"),
        (UpdaterSettings, "status.updater.use.cache", "maybe", "true or false"),
        (UpdaterSettings, "status.updater.cache.spec", "big", "maximumSize=10000"),
        (FrontierSettings, "urlfrontier.port", 70000, "from 1 to 65535"),
        (FrontierSettings, "urlfrontier.address", "http://a.test", "HOST:PORT"),
        (FrontierSettings, "urlfrontier.host", "a.test:7071", "urlfrontier.port"),
        (KeySettings, "partition.url.mode", "host", "byHost"),
        (ScheduleSettings, "fetchInterval.isFeed=true", "daily", "a number"),
        (ScheduleSettings, "scheduler.class", "com.example.Mine", "next_fetch"),
        (ScheduleSettings, "scheduler.adaptive.fetchInterval.min", 1e9, "at most"),
    ],
)
def test_a_bad_value_names_the_key_the_value_and_the_remedy(group, key, value, remedy):
    with pytest.raises(SettingsError) as error:
        group.read({key: value})
    assert str(error.value).startswith(f"{key} is {value!r}")
    assert remedy in str(error.value)


def test_a_choice_may_be_in_any_letter_case():
    schedule = ScheduleSettings.read(
        {"status.updater.unit.round.date": "minute", "scheduler.class": "adaptivescheduler"}
    )
    assert (schedule.round_to, schedule.adaptive) == ("MINUTE", True)
    assert KeySettings.read({"partition.url.mode": "BYDOMAIN"}).mode == "byDomain"


def test_a_cache_spec_without_a_size_is_still_bounded():
    assert CacheSpec.parse("expireAfterAccess=1h,softValues") == CacheSpec(10_000, 3600, True)


@pytest.mark.parametrize(
    ("conf", "addresses"),
    [
        ({}, ["localhost:7071"]),
        ({"urlfrontier.host": "::1", "urlfrontier.port": "9"}, ["[::1]:9"]),
        ({"urlfrontier.host": "x", "urlfrontier.address": ["b", "a:1"]}, ["a:1", "b:7071"]),
    ],
)
def test_addresses(conf, addresses):
    assert FrontierSettings.read(conf).addresses == addresses


def test_topology_config_adds_to_the_users_registrations():
    config = topology_config({"topology.kryo.register": ["com.example.Mine"], "x": 1})
    assert (config["topology.kryo.register"][0], config["x"]) == ("com.example.Mine", 1)
    assert topology_config(config) == config
    assert list(unsafe_settings(config | {"topology.workers": 2})) == []


@pytest.mark.parametrize(
    ("conf", "named"),
    [
        ({"topology.workers": 2}, "topology.kryo.register"),
        ({"topology.acker.executors": "0"}, "topology.acker.executors"),
        ({"topology.enable.message.timeouts": False}, "topology.enable.message.timeouts"),
        ({"topology.producer.batch.size": 100}, "topology.producer.batch.size"),
    ],
)
def test_an_unsafe_topology_is_described(conf, named):
    assert [warning.split()[0] for warning in unsafe_settings(conf)] == [named]
