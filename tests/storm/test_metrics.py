"""The counters' files, as Prometheus and `crawl` read them."""

from prometheus_client.parser import text_string_to_metric_families

from frontierbolt.metrics import Metrics, MetricsFiles, read_metrics


def write(folder, task, topology="crawl"):
    metrics = Metrics()
    metrics.count("robots.fetched", 2)
    metrics.gauge("in_queues", lambda: 1.5)
    file = MetricsFiles(metrics, folder, "fetcher", {"topology": topology, "task": str(task)})
    file.update()
    return file.path


def test_prometheus_reads_the_file_whatever_the_topology_is_called(tmp_path):
    name = '../a"b\\c\nd'
    path = write(tmp_path, 3, name)
    families = text_string_to_metric_families(path.read_text())
    labels = {"topology": name, "task": "3"}
    assert path.parent == tmp_path
    assert [(f.type, *f.samples[0][:3]) for f in families if "_task_" not in f.name] == [
        ("gauge", "frontierbolt_fetcher_in_queues", labels, 1.5),
        ("counter", "frontierbolt_fetcher_robots_fetched_total", labels, 2),
    ]


def test_tasks_are_summed(tmp_path):
    write(tmp_path, 3)
    write(tmp_path, 4)
    assert read_metrics(tmp_path) == {"fetcher": {"in_queues": 3, "robots_fetched": 4}}
