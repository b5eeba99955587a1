"""The files that a crawl's settings name. Public ones travel in the jar; secret ones do not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from frontierbolt.parse.links.url_filters import portable_filters
from frontierbolt.settings.links import FILTERS_FILE
from frontierbolt.settings.revisits import FORGOTTEN_FILE
from frontierbolt.storm.cluster.launcher import OWN_FOLDER

_FOLDER = f"{OWN_FOLDER}/files"
_CERTIFICATES = (
    "frontierbolt.cacert.file",
    "urlfrontier.tls.trust.cert.collection",
    "urlfrontier.tls.client.cert.chain",
)
_SECRET = (
    "frontierbolt.secrets.file",
    "frontierbolt.cookies.file",
    "urlfrontier.tls.client.private.key",
)


@dataclass
class NamedFiles:
    carried: dict[str, bytes] = field(default_factory=dict)  # by their paths in the jar
    settings: dict[str, str] = field(default_factory=dict)  # which point to those paths
    on_workers: dict[str, str] = field(default_factory=dict)  # each path, by its setting

    def carry(self, key: str, name: str, content: bytes) -> None:
        self.settings[key] = path = f"{_FOLDER}/{name}"
        self.carried[path] = content


def named_files(conf: Mapping[str, Any], forgotten: Path) -> NamedFiles:
    files = NamedFiles(on_workers={key: conf[key] for key in _SECRET if conf.get(key)})
    for key in filter(conf.get, _CERTIFICATES):
        path = Path(conf[key])
        if path.is_file() and b"PRIVATE KEY" not in (content := path.read_bytes()):
            files.carry(key, f"{key}.pem", content)
        else:
            files.on_workers[key] = conf[key]
    if conf.get(FILTERS_FILE):
        document, parts = portable_filters(conf[FILTERS_FILE])
        files.carry(FILTERS_FILE, "urlfilters.json", document.encode())
        files.carried |= {f"{_FOLDER}/{name}": text.encode() for name, text in parts.items()}
    if forgotten.exists():
        files.carry(FORGOTTEN_FILE, forgotten.name, forgotten.read_bytes())
    return files
