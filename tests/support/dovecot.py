"""Dovecot, a real IMAP server, on loopback. The settings are those of version 2.3."""

import grp
import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from imapclient import IMAPClient

from tests.support.servers import is_listening
from tests.support.tls import Authority
from tests.support.waiting import free_port, until

DOVECOT = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin")
PASSWORD = "pässword /#"

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
mail_fsync = never
mail_max_userip_connections = 50
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.key
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth2.conf
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {folder}/passwords/%u
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot:
    """It asks `introspection_url` whose an OAuth token is."""

    def __init__(self, introspection_url="http://127.0.0.1:1/"):
        version = DOVECOT and subprocess.check_output([DOVECOT, "--version"], text=True)
        if not (version or "").startswith("2.3"):
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("THE IMAP TESTS DID NOT RUN: install Dovecot 2.3 (dovecot-imapd).")
        self.port, self.tls_port = free_port(), free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="rota-imap-", dir="/tmp"))
        self.ca_file = Authority(self.folder).ca_file
        account = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        self._as = {} if os.geteuid() else {"user": account.pw_uid, "group": account.pw_gid}
        names = {"user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name}
        (self.folder / "passwords").mkdir()
        (self.folder / "dovecot.conf").write_text(_CONFIG.format(**vars(self), **names))
        (self.folder / "oauth2.conf").write_text(
            f"introspection_url = {introspection_url}\nintrospection_mode = post\n"
        )
        os.chown(self.folder, account.pw_uid, account.pw_gid)
        self.start()

    def start(self):
        command = [DOVECOT, "-F", "-c", self.folder / "dovecot.conf"]
        self.process = subprocess.Popen(command, cwd=self.folder, **self._as)
        until(lambda: is_listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def new_mailbox(self):
        return Mailbox(self)


class Mailbox:
    def __init__(self, server):
        self.server, self.user = server, f"help-{uuid.uuid4().hex[:8]}@example.com"
        (server.folder / "passwords" / self.user).write_text(f"{self.user}:{{PLAIN}}{PASSWORD}\n")

    def url(self, folder="", password=PASSWORD, tls=False):
        login = f"{quote(self.user, safe='')}:{quote(password, safe='')}"
        scheme, port = ("imaps", self.server.tls_port) if tls else ("imap", self.server.port)
        return f"{scheme}://{login}@127.0.0.1:{port}/{quote(folder)}"

    @contextmanager
    def opened(self):
        with IMAPClient("127.0.0.1", self.server.port, ssl=False) as client:
            client.plain_login(self.user, PASSWORD)
            yield client

    def deliver(self, *emails, folder="INBOX", **options):
        with self.opened() as client:
            for raw in emails:
                client.append(folder, raw, **options)

    def files(self):
        return (self.server.folder / "mail" / self.user).glob("*/*,S=*")

    def count(self, criterion="ALL", folder="INBOX"):
        with self.opened() as client:
            client.select_folder(folder)
            return len(client.search(criterion))

    def renumber(self, folder):
        """Makes the folder again with its email in reverse order, as a move to a new server may."""
        with self.opened() as client:
            before = client.select_folder(folder)[b"UIDVALIDITY"]
            client.create_folder("new")
            for uid in reversed(client.search("ALL")):
                client.copy([uid], "new")
            client.unselect_folder()
            client.delete_folder(folder)
            client.rename_folder("new", folder)
            assert client.select_folder(folder)[b"UIDVALIDITY"] != before
