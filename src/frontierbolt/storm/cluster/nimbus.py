"""A client for Nimbus, the master of a Storm cluster."""

import json
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from streamparse.thrift import storm_thrift as thrift
from thriftpy2.protocol import TBinaryProtocolFactory
from thriftpy2.rpc import make_client
from thriftpy2.thrift import TException
from thriftpy2.transport import TFramedTransportFactory, TTransportException

from frontierbolt.errors import FrontierboltError
from frontierbolt.settings.cluster import NIMBUS_PORT
from frontierbolt.settings.frontier import with_port
from frontierbolt.storm.component import ALERT_PREFIX, CRASH_PREFIX
from frontierbolt.storm.java_errors import FRAMES, REPORTED

_ANSWER_SECONDS = 20
_SUBMIT_SECONDS = 300  # Nimbus first copies the jar, perhaps to its standbys too
_CHUNK_BYTES = 512 * 1024  # Nimbus takes frames of up to 1 MiB

_PYTHON_PART = re.compile(
    rf"(?:{CRASH_PREFIX}|{ALERT_PREFIX}|(?=Traceback \(most recent call last\):))"
    r"(.*?)(?:\s*\nCaused by: (?:java|org)\.|\Z)",
    re.DOTALL,
)


class NimbusUnreachable(FrontierboltError):
    """Nimbus did not answer. A later attempt may succeed."""


class _GoneError(FrontierboltError):
    """Nimbus has no such topology, or no longer."""


class AssignedTask(NamedTuple):
    number: int
    component: str
    host: str
    port: int


class TaskError(NamedTuple):
    component: str
    host: str
    at: int  # epoch seconds, by the worker's clock
    text: str
    is_fatal: bool  # it ended the worker, or the operator must act. A task survives the others


@dataclass(frozen=True)
class Running:
    """A topology that Nimbus has."""

    id: str  # unlike the name, it differs for each submission
    name: str
    status: str  # ACTIVE, INACTIVE, REBALANCING or KILLED
    tasks: list[AssignedTask]  # those that have been given a worker, less Storm's own
    errors: list[TaskError]  # each component's last ten, the oldest first


class Nimbus:
    """Each call has a connection of its own, so a client may be kept for any time."""

    def __init__(self, address: str) -> None:
        self.address = with_port(address, NIMBUS_PORT)

    def names(self) -> dict[str, str]:
        """Return each topology's ID, by its name."""
        return {each.name: each.id for each in self._summary().topologies}

    def slots(self) -> tuple[int, int]:
        """Return the numbers of free and of all worker slots."""
        supervisors = self._summary().supervisors
        total = sum(each.num_workers for each in supervisors)
        return total - sum(each.num_used_workers for each in supervisors), total

    def topology(self, name: str) -> Running | None:
        with suppress(_GoneError):
            if topology_id := self.names().get(name):
                return _running(self._call("getTopologyInfo", topology_id))
        return None

    def config(self, topology_id: str) -> dict[str, Any]:
        """Return a topology's config, which is empty if the topology has gone."""
        with suppress(_GoneError):
            return dict(json.loads(self._call("getTopologyConf", topology_id)))
        return {}

    def submit(self, name: str, jar: Path, config: Mapping[str, Any], definition: Any) -> None:
        location = self._call("beginFileUpload")
        with jar.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                self._call("uploadChunk", location, chunk)
        self._call("finishFileUpload", location)
        text = json.dumps(config, default=str)
        self._call("submitTopology", name, location, text, definition, seconds=_SUBMIT_SECONDS)

    def deactivate(self, name: str) -> None:
        """Stop the spouts. Tuples in flight go on."""
        with suppress(_GoneError):
            self._call("deactivate", name)

    def kill(self, name: str) -> None:
        with suppress(_GoneError):
            self._call("killTopologyWithOpts", name, thrift.KillOptions(wait_secs=0))

    def _summary(self) -> Any:
        """Return the cluster's summary. Of several Nimbuses, use the leader from now on."""
        summary = self._call("getClusterInfo")
        leaders = [each for each in summary.nimbuses if each.isLeader]
        if leaders and len(summary.nimbuses) > 1:
            self.address = f"{leaders[0].host}:{leaders[0].port}"
        return summary

    def _call(self, method: str, *arguments: object, seconds: float = _ANSWER_SECONDS) -> Any:
        host, _, port = self.address.rpartition(":")
        try:
            client = make_client(
                thrift.Nimbus,
                host.strip("[]"),
                int(port),
                proto_factory=TBinaryProtocolFactory(),
                trans_factory=TFramedTransportFactory(),
                timeout=seconds * 1000,
            )
            with closing(client):
                return getattr(client, method)(*arguments)
        except thrift.NotAliveException as error:
            raise _GoneError(error.msg) from error
        except (TTransportException, OSError) as error:
            raise NimbusUnreachable(
                f"cannot reach Nimbus at {self.address}: {getattr(error, 'message', error)}. "
                f"Its Thrift port is usually {NIMBUS_PORT}, and must not need TLS or Kerberos"
            ) from error
        except TException as error:
            cause = getattr(error, "msg", None) or f"{error}. Its log has the cause"
            raise FrontierboltError(f"Nimbus at {self.address} failed {method}: {cause}") from error


def _running(info: Any) -> Running:
    tasks = [
        AssignedTask(number, each.component_id, each.host, each.port)
        for each in info.executors
        if not each.component_id.startswith("__")
        for number in range(each.executor_info.task_start, each.executor_info.task_end + 1)
    ]
    errors = [
        TaskError(component, each.host or "", each.error_time_secs, *read_error(each.error))
        for component, reported in info.errors.items()
        for each in reported
    ]
    errors.sort(key=lambda error: error.at)
    return Running(info.id, info.name, info.status, sorted(tasks), errors)


def read_error(trace: str) -> tuple[str, bool]:
    """Return what matters in a Java stack trace, and whether the error is fatal."""
    is_fatal = not trace.startswith(REPORTED) or CRASH_PREFIX in trace or ALERT_PREFIX in trace
    text = FRAMES.sub("", trace)
    if is_fatal and (python := _PYTHON_PART.search(text)):
        text = python[1]
    return text.removeprefix(REPORTED).strip(), is_fatal
