"""Settings from the environment. The data folder holds the defaults for a single machine."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from portal.errors import Invalid
from portal.network import certificates

SENTINELS = ("redis+sentinel://", "rediss+sentinel://")
_NAMED_BY_PLATFORMS = ("database_url", "redis_url", "port")
_ESCAPES = "In a password, write / as %2F, ? as %3F and # as %23"


def _names_a_server(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = parts.netloc.count("@") == url.count("@")
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0 and is_whole
    except ValueError:  # its message could repeat a part of the password
        return False


class Network(BaseModel):
    """The settings for outgoing connections, which a client of the API needs too."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    ca_file: Path | None = None
    proxy: str | None = None
    no_proxy: str = ""
    proxy_resolves: bool = False

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, file: Path | None) -> Path | None:
        if file:
            file = file.expanduser().absolute()
            certificates.read(file)
        return file

    @field_validator("proxy")
    @classmethod
    def _proxy_address(cls, url: str | None) -> str | None:
        if not url:
            return None
        url = url.strip() if "://" in url else f"http://{url.strip()}"
        if not _names_a_server(url, "http", "https"):
            raise ValueError(
                f"must look like http://host:3128 or http://user:password@host:3128. {_ESCAPES}"
            )
        parts = urlsplit(url)
        return f"{parts.scheme}://{parts.netloc}"

    def extra_authorities(self) -> str | None:
        """The certificates in ROTA_CA_FILE, as PEM."""
        return certificates.read(self.ca_file) if self.ca_file else None


class DataFolder(Network):
    """The settings that an agent has too."""

    data: Path = Field(default_factory=lambda: platformdirs.user_data_path("rota"))

    @field_validator("data")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    def file(self, name: str) -> Path:
        """A path in the data folder. The folder is made if need be, for its owner alone."""
        try:
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.data.chmod(0o700)
        except OSError as error:
            raise Invalid(f"Cannot use the data folder {self.data}: {error.strerror}.") from error
        return self.data / name


class Settings(DataFolder):
    database_url: str | None = None
    redis_url: str | None = None
    port: int = Field(8000, ge=1, le=65535)
    secret_key: str | None = None
    public_url: str | None = None
    trusted_proxies: int = Field(0, ge=0)
    web_processes: int = Field(1, ge=1)
    max_backlog: int = Field(20_000, ge=1)
    environment: str = "production"
    log: Literal["json", "text"] | None = None
    metrics_token: str | None = None
    off_peak: str = "0 2 * * *"
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = None
    oidc_scope: str = "openid email profile"
    oidc_groups_claim: str = "groups"
    smtp_url: str | None = None
    mail_from: str = "rota@localhost"

    _saved_address: str = ""  # the address that `rota up` left in the data folder

    @field_validator("database_url")
    @classmethod
    def _with_driver(cls, url: str | None) -> str | None:
        scheme, _, rest = (url or "").partition("://")
        if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
            return f"postgresql://{rest}"
        if url and scheme != "sqlite":
            raise ValueError("must begin with postgresql:// or sqlite://")
        return url

    @field_validator("redis_url")
    @classmethod
    def _redis_scheme(cls, url: str | None) -> str | None:
        if url and not url.startswith(("redis://", "rediss://", "unix://", *SENTINELS)):
            raise ValueError("must begin with redis://, rediss://, unix:// or redis+sentinel://")
        return url

    @field_validator("smtp_url")
    @classmethod
    def _smtp_scheme(cls, url: str | None) -> str | None:
        if url and not _names_a_server(url, "smtp", "smtps"):
            raise ValueError(
                f"must look like smtp://user:password@host:587, or smtps://... {_ESCAPES}"
            )
        parts = urlsplit(url or "")
        starttls = dict(parse_qsl(parts.query)).get("starttls", "required")
        if starttls not in ("required", "unverified"):
            raise ValueError("its option starttls must be required or unverified")
        if starttls == "unverified" and (parts.username or parts.scheme == "smtps"):
            raise ValueError(
                "starttls=unverified cannot be used with a password or with smtps://. "
                "Add the server's certificate to ROTA_CA_FILE instead"
            )
        return url

    @field_validator("public_url")
    @classmethod
    def _web_scheme(cls, url: str | None) -> str | None:
        if url and not url.startswith(("http://", "https://")):
            raise ValueError("must begin with http:// or https://")
        return url and url.rstrip("/")

    def has_key(self) -> bool:
        return bool(self.secret_key) or self.file("secret-key").exists()

    def key(self) -> str:
        """ROTA_SECRET_KEY, or else the data folder's key, which is made if there is none."""
        if self.secret_key:
            return self.secret_key
        path = self.file("secret-key")
        if not path.exists():
            # The finished file is linked into place, so processes that start together get one key.
            with tempfile.NamedTemporaryFile("w", dir=self.data) as draft:
                draft.write(secrets.token_urlsafe(48))
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        self.secret_key = path.read_text().strip()
        return self.secret_key

    def database(self) -> str:
        """The database's path or URL without its password, for showing to a person."""
        if not self.database_url:
            return str(self.data / "rota.db")
        return re.sub(r"(?<=//)[^/]*@", "", self.database_url).partition("?")[0]

    def redis(self) -> str:
        """REDIS_URL, or the private server that `rota up` links to from the data folder."""
        url = self.redis_url or f"unix://{(self.data / 'redis.sock').resolve()}"
        if url.startswith("rediss") and (extra := self.extra_authorities()):
            url += ("&" if "?" in url else "?") + urlencode({"ssl_ca_data": extra})
        return url

    def address(self) -> str:
        """Where people reach the portal. Links never come from a request's Host header."""
        if self.public_url:
            return self.public_url
        if not self._saved_address and (file := self.data / "address").exists():
            self._saved_address = file.read_text()
        return self._saved_address or f"http://127.0.0.1:{self.port}"


Kind = TypeVar("Kind", bound=BaseModel)


def load() -> Settings:
    return from_environment(Settings)


def _variable(field: str) -> str:
    return field.upper() if field in _NAMED_BY_PLATFORMS else f"ROTA_{field.upper()}"


def from_environment(kind: type[Kind]) -> Kind:
    """An empty variable counts as not set. pydantic-settings would cost an agent 3 MB."""
    given = {field: os.environ.get(_variable(field)) for field in kind.model_fields}
    try:
        return kind.model_validate({field: text for field, text in given.items() if text})
    except ValidationError as error:
        first = error.errors()[0]
        name = _variable(str(first["loc"][0]))
        problem = first["ctx"]["error"] if first["type"] == "value_error" else first["msg"]
        raise Invalid(f"{name}: {problem}.") from None
