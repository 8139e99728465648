"""A private certificate authority, and a certificate from it for servers on loopback."""

import ssl
from pathlib import Path

import trustme

# The test proxy takes every name to loopback, so a name under .test shows that it was used.
NAMES = ("localhost", "127.0.0.1", "::1", "service.test", "sso.test")


class Authority:
    """`ca_file` is for ROTA_CA_FILE. `cert_file` and `key_file` are for a server."""

    def __init__(self, folder, names=NAMES):
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.ca_file, self.cert_file = folder / "ca.pem", folder / "server.pem"
        self.key_file = folder / "server.key"
        authority = trustme.CA()
        issued = authority.issue_cert(*names)
        authority.cert_pem.write_to_path(self.ca_file)
        issued.cert_chain_pems[0].write_to_path(self.cert_file)
        issued.private_key_pem.write_to_path(self.key_file)

    def server_context(self):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self.cert_file, self.key_file)
        return context
