"""The bolt that blocks and slows down a host's queue in the frontier."""

from frontierbolt.bolts.stages.regulating import Regulating
from frontierbolt.bolts.stages.task import BoltTask, Stage, StageBolt


class QueueRegulatorBolt(StageBolt):
    """Blocks the frontier's queues and sets their delays, from the updater's `queue` stream.

    Group that stream on `key`. Every tuple is acked at once. If the frontier is down, the call is
    retried.
    """

    _role = "regulator"

    def _open_stage(self, task: BoltTask) -> Stage:
        return Regulating(task)
