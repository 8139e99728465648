"""Reads the certificates of authorities from files."""

import re
import ssl
from functools import cache
from pathlib import Path


@cache
def read(file: Path) -> str:
    """The certificates in a PEM or DER file, as PEM. Raises ValueError if it holds none."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    text = content.replace(b"\0", b"").decode("ascii", "ignore")  # Windows may save it as UTF-16
    text = "\n".join(text.splitlines())
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)
    certificates = "\n".join(blocks or [ssl.DER_cert_to_PEM_cert(content)]) + "\n"
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
    except ssl.SSLError:
        raise ValueError(f"{file} must hold certificates, in PEM or DER form") from None
    return certificates


def system_authorities() -> str:
    """The certificates in OpenSSL's default file, as PEM."""
    file = ssl.get_default_verify_paths().cafile
    return Path(file).read_text("ascii", "ignore") if file else ""
