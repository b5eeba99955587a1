"""Settings that every component reads."""

from dataclasses import dataclass

from frontierbolt.settings.definition import Group, setting


@dataclass(frozen=True)
class StormSettings(Group):
    """Every component"""

    tuple_timeout_seconds: float = setting(
        "topology.message.timeout.secs",
        30.0,
        "Storm's tuple timeout, in whole seconds. `topology_config()` and `crawl` make it 60.",
        at_least=1,
    )
    max_pending: int | None = setting(
        "topology.max.spout.pending",
        None,
        "Pages in flight for each spout task. Storm refuses 0. `topology_config()` makes it 1,000.",
        at_least=0,
    )
    crawl_defaults: bool = setting(
        "frontierbolt.crawl.defaults",
        False,
        "Give every setting that is unset the default that it has in `crawl`.",
    )
    metrics_dir: str | None = setting(
        "frontierbolt.metrics.dir",
        None,
        "Folder in which each task keeps its counters, in Prometheus text format.",
    )
    metrics_interval_seconds: float = setting(
        "frontierbolt.metrics.interval.secs",
        10.0,
        "How often those files are updated.",
        at_least=0.05,
    )
    report_seconds: float = setting(
        "frontierbolt.report.secs",
        0.0,
        "How often a task tells the frontier its state, for `health` and `stats`; 0 for never. "
        "`crawl`, `submit` and the sample topology make it 2.",
        at_least=0,
    )
    summary_interval_seconds: float = setting(
        "frontierbolt.log.summary.secs",
        30.0,
        "How often a task logs its counters, if they have changed.",
        at_least=0.05,
    )
    secrets_file: str = setting(
        "frontierbolt.secrets.file",
        "",
        "A YAML file on each worker's machine, with settings that Storm should not store or show.",
    )
    crashes_dir: str | None = setting(
        "frontierbolt.crashes.dir",
        None,
        "Folder in which tasks note the pages that have killed or hung them. By default, each "
        "submission has one in each host's temporary folder.",
    )
    drain_file: str | None = setting(
        "frontierbolt.drain.file",
        None,
        "Once this file exists, the topology finishes the pages under way and starts no more.",
    )
