"""Settings from the environment. The data folder holds the defaults for a single machine."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

import platformdirs

from portal.environment import FromEnvironment, absolute_path, checked, number, one_of, switch
from portal.errors import Invalid
from portal.network import certificates

SENTINELS = ("redis+sentinel://", "rediss+sentinel://")
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_ESCAPES = "In a password, write / as %2F, ? as %3F and # as %23"


def _names_a_server(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        is_whole = parts.netloc.count("@") == url.count("@")
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0 and is_whole
    except ValueError:  # its message could repeat a part of the password
        return False


def _certificates_file(given: str | Path) -> Path:
    certificates.read(file := absolute_path(given))
    return file


def _proxy_address(url: str) -> str:
    url = url.strip() if "://" in url else f"http://{url.strip()}"
    if not _names_a_server(url, "http", "https"):
        raise ValueError(
            f"must look like http://host:3128 or http://user:password@host:3128. {_ESCAPES}"
        )
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def _database_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
        return f"postgresql://{rest}"
    if scheme != "sqlite":
        raise ValueError("must begin with postgresql:// or sqlite://")
    return url


def _redis_url(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "unix://", *SENTINELS)):
        raise ValueError("must begin with redis://, rediss://, unix:// or redis+sentinel://")
    return url


def _smtp_url(url: str) -> str:
    if not _names_a_server(url, "smtp", "smtps"):
        raise ValueError(f"must look like smtp://user:password@host:587, or smtps://... {_ESCAPES}")
    parts = urlsplit(url)
    starttls = dict(parse_qsl(parts.query)).get("starttls", "required")
    if starttls not in ("required", "unverified"):
        raise ValueError("its option starttls must be required or unverified")
    if starttls == "unverified" and (parts.username or parts.scheme == "smtps"):
        raise ValueError(
            "starttls=unverified cannot be used with a password or with smtps://. "
            "Add the server's certificate to ROTA_CA_FILE instead"
        )
    return url


def _imap_url(url: str) -> str:
    if not _names_a_server(url, "imap", "imaps") or not urlsplit(url).username:
        raise ValueError(f"must look like imaps://user:password@host/INBOX. {_ESCAPES}")
    return url


def _token_url(url: str) -> str:
    on_loopback = _names_a_server(url, "http") and urlsplit(url).hostname in LOOPBACK_NAMES
    if not (_names_a_server(url, "https") or on_loopback):
        raise ValueError("must be the provider's token address, which begins with https://")
    return url


def _sender(text: str) -> str:
    if not re.fullmatch(r"([^<>\r\n]*<[!-;=?-~]+@[\w.-]+>|[!-;=?-~]+@[\w.-]+)", text.strip()):
        raise ValueError("must look like help@example.com or Help desk <help@example.com>")
    return text.strip()


def _public_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must begin with http:// or https://")
    return url.rstrip("/")


def folder_setting(name: str) -> Any:
    """Declares a folder that is, by default, the one of this name in the user's data folder."""
    default = partial(platformdirs.user_data_path, name)
    return field(default_factory=default, metadata={"check": absolute_path})


@dataclass(kw_only=True, repr=False)
class Network(FromEnvironment):
    """The settings for outgoing connections, which a client of the API needs too."""

    ca_file: Path | None = checked(_certificates_file)
    proxy: str | None = checked(_proxy_address)
    no_proxy: str = ""
    proxy_resolves: bool = checked(switch, False)

    def extra_authorities(self) -> str | None:
        """The certificates in ROTA_CA_FILE, as PEM."""
        return certificates.read(self.ca_file) if self.ca_file else None


@dataclass(kw_only=True, repr=False)
class DataFolder(Network):
    """The settings that an agent has too."""

    data: Path = folder_setting("rota")

    def file(self, name: str) -> Path:
        """A path in the data folder. The folder is made if need be, for its owner alone."""
        try:
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.data.chmod(0o700)
        except OSError as error:
            raise Invalid(f"Cannot use the data folder {self.data}: {error.strerror}.") from error
        return self.data / name


@dataclass(kw_only=True, repr=False)
class Settings(DataFolder):
    database_url: str | None = checked(_database_url)
    redis_url: str | None = checked(_redis_url)
    port: int = checked(number(1, 65535), 8000)
    secret_key: str | None = None
    public_url: str | None = checked(_public_url)
    trusted_proxies: int = checked(number(0), 0)
    web_processes: int = checked(number(1), 1)
    max_backlog: int = checked(number(1), 20_000)
    environment: str = "production"
    log: Literal["json", "text"] | None = checked(one_of(json="json", text="text"))
    metrics_token: str | None = None
    off_peak: str = "0 2 * * *"
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = None
    oidc_scope: str = "openid email profile"
    oidc_groups_claim: str = "groups"
    smtp_url: str | None = checked(_smtp_url)
    mail_from: str = "rota@localhost"
    desk_mail_from: str | None = checked(_sender)
    imap_url: str | None = checked(_imap_url)
    imap_token_url: str | None = checked(_token_url)
    imap_client_id: str | None = None
    imap_client_secret: str | None = None
    imap_refresh_token: str | None = None
    imap_scope: str | None = None

    # The address that `rota up` left in the data folder.
    _saved_address: str = field(default="", init=False)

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


def load() -> Settings:
    return Settings.from_environment()
