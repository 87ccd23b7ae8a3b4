"""A small OpenID Connect provider on loopback, which signs in whatever address and claims are typed."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

SIGN_IN_FORM = """<form method="post"><label>E-mail <input name="email"></label>
<label>Claims <input name="claims"></label><button>Continue</button></form>"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, path = self.server.issuer, urlsplit(self.path).path
        if path == "/authorize":
            self.send_text(SIGN_IN_FORM, "text/html")
        elif path == "/keys":
            self.send_text(json.dumps(KeySet([self.server.key]).as_dict(private=False)))
        else:
            routes = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            self.send_text(
                json.dumps({"issuer": issuer} | {name: f"{issuer}/{route}" for name, route in routes.items()})
            )

    def do_POST(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            now, key = int(time.time()), self.server.key
            claims = self.server.codes.pop(form["code"]) | {"iss": self.server.issuer, "iat": now, "exp": now + 600}
            token = jwt.encode({"alg": "RS256", "kid": key.kid}, claims, key)
            self.send_text(json.dumps({"access_token": "unused", "token_type": "Bearer", "id_token": token}))
        else:
            code, email = query["state"][::-1], form["email"]
            claims = {"sub": email, "email": email, "aud": query["client_id"], "nonce": query["nonce"]}
            self.server.codes[code] = claims | json.loads(form["claims"])
            self.send_response(302)
            self.send_header(
                "Location", f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
            )
            self.end_headers()

    def send_text(self, text, content_type="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())


@contextmanager
def serve_oidc_provider():
    """Run the provider, and yield its metadata URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.issuer, server.codes = f"http://127.0.0.1:{server.server_port}", {}
        server.key = RSAKey.generate_key(2048, auto_kid=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{server.issuer}/.well-known/openid-configuration"
        finally:
            server.shutdown()
