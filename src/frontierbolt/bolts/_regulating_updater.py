"""The bolt that updates statuses and regulates queues in one process."""

from typing import Any

from frontierbolt.bolts._regulator import QueueRegulatorBolt
from frontierbolt.bolts._updater import StatusUpdaterBolt


class RegulatingStatusUpdaterBolt(StatusUpdaterBolt, QueueRegulatorBolt):
    """Acts on its own `queue` stream, which saves `crawl` a process.

    Run one task only, since a queue's blocks must all pass through the same regulator.
    """

    def _open(self, conf: dict[str, Any]) -> None:
        QueueRegulatorBolt._open(self, conf)
        StatusUpdaterBolt._open(self, conf)

    def _is_subscribed(self, stream: str) -> bool:
        return stream == "queue"

    def _announce(self, stream: str, values: list[Any]) -> None:
        self._regulate(*values)
