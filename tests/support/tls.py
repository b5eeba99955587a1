"""Certificates made on the spot, and nginx in front of a frontier as the manual sets it up."""

import contextlib
import datetime
import ipaddress
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest
from benchmarks.ports import reserved_port
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.cluster import LOOPBACK, is_listening
from support.crawls import until

MANUAL = Path(__file__).parents[2] / "docs/frontiers.md"
ADDRESS = "<address>"

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .;
    proxy_temp_path .;
    fastcgi_temp_path .;
    uwsgi_temp_path .;
    scgi_temp_path .;
    {server}
}}
"""


class Identity(NamedTuple):
    chain: Path
    key: Path


class Authority:
    """A certificate authority whose files live in `folder`."""

    def __init__(self, folder):
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _unique_name()
        self.certificate = self._sign(
            self._name, self._key, x509.BasicConstraints(ca=True, path_length=0)
        )

    def issue(self, address=LOOPBACK, password=None, key=None):
        key = key or ec.generate_private_key(ec.SECP256R1())
        valid_for = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        protection = (
            serialization.BestAvailableEncryption(password.encode())
            if password
            else serialization.NoEncryption()
        )
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, protection
        )
        return Identity(self._sign(_unique_name(), key, valid_for), self._save(pem))

    def _sign(self, subject, key, extension):
        now = datetime.datetime.now(datetime.UTC)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=1))
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return self._save(certificate.public_bytes(serialization.Encoding.PEM))

    def _save(self, pem):
        path = self._folder / f"{uuid.uuid4().hex}.pem"
        path.write_bytes(pem)
        return path


def _unique_name():
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, uuid.uuid4().hex)])


@contextlib.contextmanager
def tls_proxy(folder, upstream, server, clients_of=None):
    """Yield the proxy's address. With `clients_of`, it admits only that authority's clients."""
    block = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    if clients_of is None:
        block = re.sub(r".*# mutual TLS", "", block)
    for example, actual in {
        "127.0.0.1:7071": upstream,
        "listen 7443": f"listen {ADDRESS}",
        "/etc/frontier/server.pem": server.chain,
        "/etc/frontier/server.key": server.key,
        "/etc/frontier/ca.pem": clients_of and clients_of.certificate,
    }.items():
        assert example in block or actual is None
        block = block.replace(example, str(actual))
    with running_nginx(folder, block) as address:
        yield address


@contextlib.contextmanager
def running_nginx(folder, block):
    """Yield the address on which nginx listens. In `block`, that is written as `ADDRESS`."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if nginx is None:
        pytest.skip("nginx is not installed, and this test needs it")
    config = folder / "nginx.conf"
    with reserved_port() as port:
        address = f"{LOOPBACK}:{port}"
        config.write_text(NGINX_CONFIG.format(server=block.replace(ADDRESS, address)))
        with subprocess.Popen([nginx, "-p", folder, "-c", config, "-e", "stderr"]) as process:
            try:
                until(lambda: process.poll() is not None or is_listening(port), "nginx")
                assert process.poll() is None
                yield address
            finally:
                process.kill()
