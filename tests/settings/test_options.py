"""`--config`, `--set` and `frontierbolt config`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from frontierbolt.errors import SettingsError
from frontierbolt.settings.catalogue import definitions
from frontierbolt.settings.files import read_config_file
from frontierbolt.settings.layers import check_values, read_assignments
from support.commands import make_folder, run

SAMPLE = Path(__file__).with_name("crawler-conf.yaml")
REFERENCE = Path(__file__).parents[2] / "scripts" / "settings_reference.py"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "conf.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_config_file(path).values

    return read


def test_a_stormcrawler_file():
    values = read_config_file(SAMPLE).values
    check_values(values)
    assert values["fetcher.threads.number"] == 50
    assert values["fetcher.server.delay"] == 2.5
    assert values["http.agent.version"] == "1.10"
    assert values["http.agent.description"] == "Collects café menus for a price index"
    assert values["metadata.persist"] == ["_redirTo", "error.cause", "isSitemap", "isFeed"]
    assert values["fetchInterval.FETCHED.isFeed=true"] == 10
    assert values["topology.max.spout.pending"] == 100
    # Storm would stop for want of these classes.
    assert values["topology.kryo.register"] == []
    assert "stormcrawler" not in str(values["topology.metrics.consumer.register"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(read, encoding):
    text = SAMPLE.read_text("utf-8").replace("\n", "\r\n")
    assert read(text.encode(encoding)) == read_config_file(SAMPLE).values


@pytest.mark.parametrize(
    "text",
    [
        "fetcher.server.delay: 2",
        "config:\n  fetcher.server.delay: '2'",
        "```yaml\nconfig:\n\xa0\xa0fetcher.server.delay:\xa02\n```",
        "config:\nfetcher.server.delay: 2",
        "fetcher:\n  server:\n    delay: 2",
        '{"config": {"fetcher.server.delay": 2.0}}',
        "fetcher.server.delay: 1\nfetcher.server.delay: 2",
        "name: flux\nbase: &b {fetcher.server.delay: 2}\nconfig:\n  <<: *b\nbolts: []",
    ],
)
def test_shapes(read, text):
    assert read(text) == {"fetcher.server.delay": 2}


def test_values_mean_what_was_written(read):
    values = read("urlfrontier.crawlid: 2030_01\nsitemap.discovery: yes\nhttp.agent.name: no")
    assert list(values.values()) == ["2030_01", True, "no"]
    assert read("# nothing yet\n") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "fetcher.server.dealy: 2",
            r"fetcher\.server\.dealy .* did you mean fetcher\.server\.delay",
        ),
        ("FetchInterval.Default: 2", r"did you mean fetchInterval\.default"),
        ("fetcher_server_delay: 2", r"did you mean fetcher\.server\.delay"),
        ("frontierbolt.depth: 2", r"did you mean frontierbolt\.max\.depth"),
        ("frontierbolt.xyzzy.qqqqqqqqqqqqqqqq: 2", "is not a setting"),
        (
            "fetcher.server.delay: slow",
            r"conf\.yaml: fetcher\.server\.delay is 'slow': .* a number",
        ),
        ("partition.url.mode: host", "one of byHost, byDomain, byIP"),
        ("config:\n\ta: 2", "line 2: not valid YAML"),
        ("a: 1\nb: [\n", "line 2: not valid YAML"),
        ("a: 1\n---\nb: 1\n", "line 2: not valid YAML"),
        ("fetcher.server.delay=2", "expected `KEY: VALUE`"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
        ("a: &loop [*loop]", "conf.yaml"),
    ],
)
def test_mistakes(read, text, message):
    with pytest.raises(SettingsError, match=message):
        read(text)


def test_stormcrawlers_other_keys_are_not_taken_for_typos(read):
    keys = """
        fetcher.server.min.delay fetcher.max.crawl.delay.force fetcher.max.queue.size
        fetcher.timeout.queue fetcher.metrics.time.bucket.secs fetcher.max.throttle.sleep
        http.robots.5xx.allow http.allow.redirects http.store.headers http.use.cookies
        http.proxy.host http.proxy.port http.skip.robots http.content.partial.as.trimmed
        robots.error.cache.spec protocol.md.prefix metadata.transfer.class spout.ttl.purgatory
        urlfrontier.depth.metric.max urlfrontier.depth.window.secs urlbuffer.class track.anchors
        topology.max.spout.pending topology.workers topology.enable.message.timeouts
    """
    keys = keys.split()
    assert list(read("".join(f"{key}: null\n" for key in keys))) == keys


def test_assignments():
    layer = read_assignments(
        [
            "fetchInterval.FETCHED.isSeed=true=5",
            "fetchInterval.default=-1",
            "frontierbolt.exclude=[?&]page=\\d",
            'metadata.transfer=["a", "b"]',
            "urlfrontier.crawlid=007",
            "topology.max.spout.pending=500",
            "urlfrontier.tls.trust.cert.collection=ca.pem",
            "my.key=a=b",
        ]
    )
    assert layer.values == {
        "fetchInterval.FETCHED.isSeed=true": 5,
        "fetchInterval.default": -1,
        "frontierbolt.exclude": ["[?&]page=\\d"],
        "metadata.transfer": ["a", "b"],
        "urlfrontier.crawlid": "007",
        "topology.max.spout.pending": 500,
        "urlfrontier.tls.trust.cert.collection": str(Path.cwd() / "ca.pem"),
        "my.key": "a=b",
    }
    with pytest.raises(SettingsError, match="KEY=VALUE"):
        read_assignments(["fetcher.server.delay"])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("topology.max.spout.pending", 0),
        ("topology.max.spout.pending", 2**31),
        ("topology.message.timeout.secs", 7.5),
        ("topology.subprocess.timeout.secs", 0),
        ("topology.acker.executors", -1),
        ("topology.executor.receive.buffer.size", "big"),
        ("topology.debug", "maybe"),
        ("topology.environment", '{"PIN": 1234}'),
    ],
)
def test_a_value_that_storm_would_refuse_is_refused_first(key, value):
    with pytest.raises(SettingsError, match=key):
        read_assignments([f"{key}={value}"])
    with pytest.raises(SettingsError, match=key):  # as when an earlier release saved it
        check_values({key: value})


def test_crawl_takes_a_scope_in_any_letter_case_and_checks_storms_keys(tmp_path):
    options = "--scope", "DOMAIN", "--set", "topology.max.spout.pending=0"
    result = run("crawl", "http://127.0.0.1:9/", *options, cwd=tmp_path, code=2)
    assert "topology.max.spout.pending is '0'" in result.stderr


def test_config_says_where_each_setting_came_from(tmp_path):
    saved = {"frontierbolt.max.depth": 3, "fetcher.threads.number": 7}
    folder = make_folder(tmp_path / "crawl", settings=saved)
    options = "--dir", folder, "--config", SAMPLE, "--set", "fetcher.server.delay=0"
    result = run("config", "--json", *options)
    shown = {key: (s["value"], s["source"]) for key, s in json.loads(result.stdout).items()}

    assert shown["fetcher.server.delay"] == (0, "--set")
    assert shown["fetcher.threads.number"] == (50, str(SAMPLE))
    assert shown["frontierbolt.max.depth"] == (3, f"saved in {folder}")
    assert shown["topology.enable.message.timeouts"] == (True, "crawl's default")
    assert shown["partition.url.mode"] == ("byHost", "default")
    assert shown.keys() >= {each.key for each in definitions() if each.pattern is None}
    (line,) = result.stderr.splitlines()
    assert line.count("parsefilters.config.file") == 1
    assert "topology." not in line


def test_config_needs_no_folder_and_hides_passwords(tmp_path):
    secrets = "urlfrontier.tls.client.private.key.password=hunter2", "http.proxy.pass=hunter2"
    result = run("config", "--set", secrets[0], "--set", secrets[1], cwd=tmp_path)
    assert "hunter2" not in result.stdout + result.stderr
    assert ["max.fetch.errors", "3", "default"] in map(str.split, result.stdout.splitlines())
    assert not any(tmp_path.iterdir())


def test_config_checks_rules_that_span_settings(tmp_path):
    result = run(
        "config", "--set", "scheduler.adaptive.fetchInterval.min=1e9", cwd=tmp_path, code=2
    )
    assert "scheduler.adaptive.fetchInterval.max" in result.stderr


def test_the_reference_has_every_setting_and_its_check_can_fail(tmp_path):
    page = tmp_path / "settings.md"

    def script(*arguments):
        return subprocess.run([sys.executable, REFERENCE, page, *arguments]).returncode

    assert script() == script("--check") == 0
    assert all(f"`{each.key}`" in page.read_text() for each in definitions())
    page.write_text(page.read_text().replace("7071", "7072"))
    assert script("--check") == 1
