"""Encryption at rest, under the installation's secret key. Every such column is `sealed`."""

import base64
from functools import cache

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from portal.db import settings
from portal.errors import Invalid


@cache
def _cipher(key: str) -> Fernet:
    derived = HKDF(SHA256(), 32, salt=None, info=b"rota secrets").derive(key.encode())
    return Fernet(base64.urlsafe_b64encode(derived))


def seal(text: str) -> bytes:
    return _cipher(settings().key()).encrypt(text.encode())


def unseal(sealed: bytes, key: str | None = None) -> str:
    try:
        return _cipher(key or settings().key()).decrypt(sealed).decode()
    except InvalidToken:
        raise Invalid(
            "A secret was stored with another ROTA_SECRET_KEY. Restore that key, or set it again."
        ) from None
