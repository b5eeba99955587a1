"""The repository's own streamparse project, pointed at a test's cluster."""

import json
from pathlib import Path

from frontierbolt.metrics import read_metrics
from support.cluster import sparse
from support.crawls import until

ROOT = Path(__file__).parents[2]


class Deployment:
    """config.json's production environment, with the test's addresses and folders, less SSH."""

    def __init__(self, cluster, folder, virtualenvs, options):
        self.cluster = cluster
        self.pages = folder / "pages"
        self.metrics = folder / "metrics"
        config = json.loads((ROOT / "config.json").read_text())
        production = config["envs"]["production"]
        production |= {
            "nimbus": cluster.nimbus,
            "use_ssh_for_nimbus": False,
            "virtualenv_root": str(virtualenvs),
            "install_virtualenv": False,
        }
        production["options"] |= {
            "frontierbolt.pages.dir": str(self.pages),
            "frontierbolt.metrics.dir": str(self.metrics),
            "frontierbolt.metrics.interval.secs": 0.2,
            **options,
        }
        self._config = folder / "config.json"
        self._config.write_text(json.dumps(config))

    def sparse(self, command, *arguments, project=ROOT, env=None):
        common = ["--config", self._config, "-e", "production", "--timeout", 120_000]
        return sparse(command, *common, *arguments, cwd=project, env=env)

    def is_listed(self):
        return "No topologies found" not in self.sparse("list")

    def kill(self, wait):
        self.sparse("kill", "--wait", wait)

    def wait_until_gone(self):
        until(lambda: not self.cluster.workers(), "the workers to stop")
        until(lambda: not self.is_listed(), "Nimbus to forget the topology", poll=1)

    def metric(self, role, name):
        return read_metrics(self.metrics).get(role, {}).get(name, 0)

    def metric_by_task(self, role, name):
        lines = [
            line for file in self.metrics.glob("*.prom") for line in file.read_text().split("\n")
        ]
        prefix = f"frontierbolt_{role}_{name}_total{{"
        return [float(line.split()[-1]) for line in lines if line.startswith(prefix)]
