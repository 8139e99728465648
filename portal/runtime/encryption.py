"""Encrypts stored values with the secret key. Every encrypted column is named `sealed`."""

import base64
import hashlib
from contextlib import suppress
from functools import cache

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from sqlalchemy.orm import Mapped, mapped_column

from portal.db import Model, settings
from portal.errors import Invalid


class Installation(Model):
    """One row, which says which key this database is used with."""

    __tablename__ = "installation"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    key_fingerprint: Mapped[str | None]  # None if the database was used with an unknown key


def digest(secret: str) -> str:
    """What is stored of a long random secret that Rota must recognise, and never show again."""
    return hashlib.sha256(secret.encode()).hexdigest()


def fingerprint(key: str) -> str:
    return HKDF(SHA256(), 16, salt=None, info=b"rota fingerprint").derive(key.encode()).hex()


@cache
def _cipher(key: str) -> Fernet:
    derived = HKDF(SHA256(), 32, salt=None, info=b"rota secrets").derive(key.encode())
    return Fernet(base64.urlsafe_b64encode(derived))


def encrypt(text: str) -> bytes:
    return _cipher(settings().key()).encrypt(text.encode())


def decrypt(sealed: bytes) -> str:
    text = decrypt_with_any(sealed, settings().key())
    if text is None:
        raise Invalid(
            "A secret was stored with another ROTA_SECRET_KEY. Restore that key, or set the secret again."
        )
    return text


def decrypt_with_any(sealed: bytes, *keys: str) -> str | None:
    """The text, or None if none of these keys decrypts it."""
    for key in keys:
        with suppress(InvalidToken):
            return _cipher(key).decrypt(sealed).decode()
    return None
