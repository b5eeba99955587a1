"""What a crawl folder remembers of its topology on a cluster."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.runner.folder import CrawlFolder

if TYPE_CHECKING:
    from frontierbolt.storm.cluster.nimbus import Nimbus, Running

TOKEN_KEY = "topology.frontierbolt.submission"


class Deployment(msgspec.Struct, frozen=True):
    """It is saved before Nimbus is sent the topology, and removed after the topology has gone.

    The token is also in the topology's config, so another topology of the same name is never
    taken for this one.
    """

    nimbus: str
    name: str
    token: str

    @staticmethod
    def path(folder: CrawlFolder) -> Path:
        return folder.path / "cluster.json"

    @classmethod
    def of(cls, folder: CrawlFolder) -> Self | None:
        path = cls.path(folder)
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except msgspec.DecodeError as error:
            raise FrontierboltError(
                f"{path} is damaged ({error}): end the topology with `storm kill`, and delete it"
            ) from None

    def save(self, folder: CrawlFolder) -> None:
        replace_file(self.path(folder), msgspec.json.encode(self) + b"\n")

    def remove(self, folder: CrawlFolder) -> None:
        self.path(folder).unlink(missing_ok=True)

    def running(self, nimbus: "Nimbus") -> "Running | None":
        """Return the topology, unless it has gone or never arrived."""
        running = nimbus.topology(self.name)
        is_ours = running and nimbus.config(running.id).get(TOKEN_KEY) == self.token
        return running if is_ours else None
