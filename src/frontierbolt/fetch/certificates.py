"""The certificate authorities that the fetcher trusts."""

import re
import ssl
from pathlib import Path

from frontierbolt.errors import SettingsError

_PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


def read_certificates(path: str) -> bytes:
    """Return the certificates in a PEM or DER file, as PEM."""
    try:
        data = Path(path).expanduser().read_bytes()
        pem = b"\n".join(_PEM_CERTIFICATE.findall(data)).decode() or ssl.DER_cert_to_PEM_cert(data)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except ssl.SSLError:
        raise SettingsError(f"{path} holds no valid certificate: give a PEM or DER file") from None
    except OSError as error:
        raise SettingsError(f"cannot read the certificates in {path}: {error.strerror}") from None
    return pem.encode()
