"""An OpenID Connect provider on loopback that sends exactly the claims and errors it is told to."""

import json
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.support.http import WebServer

KEY = RSAKey.generate_key(2048, auto_kid=True)
# What Entra ID sends in place of `groups` for someone who is in more than 200.
OVERAGE = {
    "_claim_names": {"groups": "src1"},
    "_claim_sources": {"src1": {"endpoint": "https://graph.test/getMemberObjects"}},
}


def as_json(body, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(body).encode()


class Provider(WebServer):
    """Whoever visits is signed in at once with `claims`, or sent back with `error`."""

    def __init__(self, authority=None, host="127.0.0.1"):
        super().__init__(authority)
        self.issuer = self.url.replace("127.0.0.1", host)
        self.claims, self.user_info, self.error = {}, {}, None
        discovery = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
        }
        self.answers = {
            "/.well-known/openid-configuration": as_json(discovery),
            "/keys": as_json(KeySet([KEY]).as_dict(private=False)),
            "/authorize": lambda seen: (302, {"Location": self.way_back(seen.path)}, b""),
            "/token": self._token,
            "/userinfo": lambda _: as_json({"sub": self.claims["sub"]} | self.user_info),
        }

    def way_back(self, address):
        """Where a browser that opens this address at the provider is sent. The code is the nonce."""
        asked = dict(parse_qsl(urlsplit(address).query))
        answer = (self.error or {"code": asked["nonce"]}) | {"state": asked["state"]}
        return f"{asked['redirect_uri']}?{urlencode(answer)}"

    def _token(self, seen):
        nonce, now = dict(parse_qsl(seen.body.decode()))["code"], int(time.time())
        claims = {"iss": self.issuer, "aud": "rota", "iat": now, "exp": now + 600, "nonce": nonce}
        id_token = jwt.encode({"alg": "RS256", "kid": KEY.kid}, claims | self.claims, KEY)
        return as_json({"access_token": "access", "token_type": "Bearer", "id_token": id_token})
