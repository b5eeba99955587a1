"""Debian's PostgreSQL manual on many loopback hosts, and what a crawl of it must find."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lxml import html

from benchmarks.plan import BenchmarkError, program
from benchmarks.ports import reserved_port
from frontierbolt.storm.local.child import ChildProcess

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")
START = "index.html"

_NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    types {{ text/html html; }}
    access_log off;
    log_not_found off;
    sendfile on;
    keepalive_requests 1000000;
    {temporary_paths}
    server {{ {listen} root {root}; }}
}}
"""


def titles() -> dict[str, str]:
    """The title of each file that links lead to from the start, found without any crawler."""
    if not MANUAL.is_dir():
        raise BenchmarkError(f"there is no {MANUAL}: on Debian, install postgresql-doc-15")
    files = {path.name for path in MANUAL.glob("*.html")}
    found, waiting = {}, {START}
    while waiting:
        name = waiting.pop()
        page = html.parse(MANUAL / name)
        found[name] = " ".join(page.findtext(".//title").split())
        links = {href.partition("#")[0] for href in page.xpath("//a/@href")}
        waiting |= (links & files) - found.keys()
    return found


@contextmanager
def serve(hosts: int, scratch: Path) -> Iterator[list[str]]:
    """Run nginx, and give each host's root URL."""
    with reserved_port() as port:
        addresses = [f"127.0.0.{n}:{port}" for n in range(1, hosts + 1)]
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (scratch / "nginx.conf").write_text(
            _NGINX_CONF.format(
                temporary_paths=" ".join(f"{kind}_temp_path temporary;" for kind in kinds),
                listen=" ".join(f"listen {address};" for address in addresses),
                root=MANUAL,
            )
        )
        nginx = ChildProcess(
            [program("nginx", "nginx-light"), "-p", scratch, "-c", "nginx.conf", "-e", "stderr"]
        )
        try:
            while not (scratch / "nginx.pid").exists():  # written once it is listening
                if nginx.poll() is not None:
                    raise BenchmarkError("nginx did not start")
                time.sleep(0.05)
            yield [f"http://{address}/" for address in addresses]
        finally:
            nginx.stop()
