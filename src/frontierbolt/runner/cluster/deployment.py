"""What a crawl folder remembers of its topology on a cluster."""

from typing import TYPE_CHECKING, Self

import msgspec

from frontierbolt.errors import FrontierboltError
from frontierbolt.records.files import replace_file
from frontierbolt.runner.folder import CrawlFolder

if TYPE_CHECKING:
    from frontierbolt.storm.cluster.nimbus import Nimbus, Running

TOKEN_KEY = "topology.frontierbolt.submission"

_FILE_NAME = "cluster.json"


class Deployment(msgspec.Struct, frozen=True):
    """It is saved before Nimbus is sent the topology, and removed after the topology has gone.

    The token is also in the topology's config, so another topology of the same name is never
    taken for this one.
    """

    nimbus: str
    name: str
    token: str

    @classmethod
    def of(cls, folder: CrawlFolder) -> Self | None:
        path = folder.path / _FILE_NAME
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except msgspec.DecodeError as error:
            raise FrontierboltError(
                f"{path} is damaged ({error}): end the topology with `storm kill`, and delete it"
            ) from None

    def save(self, folder: CrawlFolder) -> None:
        replace_file(folder.path / _FILE_NAME, msgspec.json.encode(self) + b"\n")

    def remove(self, folder: CrawlFolder) -> None:
        (folder.path / _FILE_NAME).unlink(missing_ok=True)

    def running(self, nimbus: "Nimbus") -> "Running | None":
        """Return the topology, unless it has gone or never arrived."""
        running = nimbus.topology(self.name)
        is_ours = running and nimbus.config(running.id).get(TOKEN_KEY) == self.token
        return running if is_ours else None
