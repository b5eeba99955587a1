"""gRPC channels to a frontier, in plain text or with TLS."""

import os
import ssl
from pathlib import Path

import grpc

from frontierbolt.settings import invalid
from frontierbolt.settings.frontier import FrontierSettings

_CHAIN = "urlfrontier.tls.client.cert.chain"

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # a web proxy in the environment is not for this traffic
    ("grpc.enable_retries", 0),  # it would copy each message; Storm does the retrying
    ("grpc.max_receive_message_length", -1),  # an item near 4 MiB comes back a little larger
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),  # the default grows to two minutes
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),  # so that a new channel opens a new connection
    # A fixed window. Measuring the link to size one costs a ping for most answers.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 * 2**20),
    # The reference server drops an idle client that sends keepalive pings, so they are 24 days
    # apart. With them on, gRPC has Linux close a socket whose data is unconfirmed for the timeout.
    # Otherwise an abandoned connection could deliver old writes minutes after newer ones.
    ("grpc.keepalive_time_ms", 2**31 - 2),
    ("grpc.keepalive_timeout_ms", 20_000),
)


def open_channel(settings: FrontierSettings, address: str) -> grpc.Channel:
    if (credentials := tls_credentials(settings)) is not None:
        return grpc.secure_channel(_target(address), credentials, _OPTIONS)
    return grpc.insecure_channel(_target(address), _OPTIONS)


def open_async_channel(settings: FrontierSettings, address: str) -> grpc.aio.Channel:
    if (credentials := tls_credentials(settings)) is not None:
        return grpc.aio.secure_channel(_target(address), credentials, _OPTIONS)
    return grpc.aio.insecure_channel(_target(address), _OPTIONS)


def tls_credentials(settings: FrontierSettings) -> grpc.ChannelCredentials | None:
    """Return None for plain text. A bad file raises here, since gRPC would not name it."""
    if not settings.tls:
        return None
    trusted = _certificates("urlfrontier.tls.trust.cert.collection", settings.tls_trusted_file)
    chain = _certificates(_CHAIN, settings.tls_chain_file)
    key = None if chain is None else _private_key(settings, chain)
    return grpc.ssl_channel_credentials(trusted or _system_certificates(), key, chain)


def why_unreachable(settings: FrontierSettings, error: grpc.RpcError) -> str:
    """Explain a failed first call, with a hint if the cause may be TLS."""
    details = error.details() or error.code().name
    if "Connection refused" in details:
        return "connection refused"
    if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
        details = "it does not answer"
    cause = details.split("last error: ")[-1][:200]
    if "resolving" in cause:
        return cause
    if settings.tls:
        return f"{cause} (check urlfrontier.tls.*)"
    return f"{cause} (if it needs TLS, set urlfrontier.tls.enabled)"


def _target(address: str) -> str:
    return f"dns:///{address}"  # or a host named `unix` or `dns` would be taken for a scheme


def _read(key: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise invalid(key, path, f"a readable PEM file ({error.strerror})") from None


def _certificates(key: str, path: str | None) -> bytes | None:
    if not path:
        return None
    if b"-----BEGIN CERTIFICATE-----" not in (pem := _read(key, path)):
        raise invalid(key, path, "a PEM file that holds a certificate")
    return pem


def _system_certificates() -> bytes | None:
    """Return the authorities that OpenSSL trusts. With None, gRPC uses its bundled list."""
    paths = ssl.get_default_verify_paths()
    named = paths.cafile, os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
    files = [Path(name) for name in named if name]
    files += Path(paths.capath).glob("*.[0-9]") if paths.capath else []
    return b"\n".join(file.read_bytes() for file in files if os.access(file, os.R_OK)) or None


def _private_key(settings: FrontierSettings, chain: bytes) -> bytes:
    """Return the client's key decrypted, since gRPC takes no password."""
    from cryptography import x509  # only mutual TLS needs it
    from cryptography.hazmat.primitives import serialization

    key, path = "urlfrontier.tls.client.private.key", settings.tls_key_file or ""
    pem = _read(key, path)
    password = (settings.tls_key_password or "").encode() if b"ENCRYPTED" in pem else None
    try:
        private_key = serialization.load_pem_private_key(pem, password)
    except (TypeError, ValueError):
        remedy = f"a PEM private key, with the right {key}.password if it is encrypted"
        raise invalid(key, path, remedy) from None
    try:
        certificate = x509.load_pem_x509_certificate(chain)
    except ValueError:
        raise invalid(_CHAIN, settings.tls_chain_file, "a PEM file of certificates") from None
    if certificate.public_key() != private_key.public_key():
        raise invalid(key, path, f"the key of the first certificate in {_CHAIN}")
    return private_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
