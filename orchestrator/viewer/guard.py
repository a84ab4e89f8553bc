"""Who may ask the viewer for anything, and what a browser may do with the answer."""

import hmac
import ipaddress
import re
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from domain.errors import BadInput
from domain.records import digest
from orchestrator.viewer.rendering import render

TOKEN_VARIABLE = "TIEOUT_VIEW_TOKEN"
MIN_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With `no-referrer`, a browser would send our own forms with an Origin of `null`.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    remedy = f"Set {TOKEN_VARIABLE} to a secret of {MIN_TOKEN} characters or more, as from `openssl rand -hex 16`."
    if not token and not is_loopback(host):
        raise BadInput(f"other machines could reach the viewer at '{host}', so it needs a token. {remedy}")
    if token and len(token) < MIN_TOKEN:
        raise BadInput(f"the token is short enough to guess. {remedy}")


def guard(token: str | None) -> Middleware:
    # Browsers share cookies between ports, so each token has a cookie of its own.
    cookie, proof = f"tieout-{digest('name', token)[:8]}", digest(token)

    def is_token(given: str) -> bool:
        return hmac.compare_digest(digest(ascii(given)), digest(ascii(token)))

    def has_token(request: web.Request) -> bool:
        is_known = hmac.compare_digest(ascii(request.cookies.get(cookie)), ascii(proof))
        return is_known or is_token(request.headers.get("Authorization", "").removeprefix("Bearer "))

    async def admit(request: web.Request) -> web.Response:
        """The token comes by POST, since an address is kept in histories and logs."""
        form = await request.post()
        wanted = "/" + quote(str(form.get("wanted", "")), safe="/?&=%+").lstrip("/")
        if not is_token(str(form.get("token", ""))):
            return _asking(wanted, was_wrong=True)
        response = web.Response(status=303, headers={"Location": wanted})
        response.set_cookie(cookie, proof, httponly=True, samesite="Lax")
        return response

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        # A site can point its own name at loopback. It cannot get the cookie of another name.
        if not token and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            raise web.HTTPForbidden(text=f"With no {TOKEN_VARIABLE}, the viewer answers only to localhost.")
        is_own = origin in (f"http://{host}", f"https://{host}")
        if not is_own and (origin is not None or request.method not in ("GET", "HEAD")):
            raise web.HTTPForbidden(text="The viewer takes this request only from its own pages.")
        if token and (request.method, request.path) == ("POST", "/token"):
            return await admit(request)
        if token and not has_token(request) and not request.path.startswith("/static/"):
            return _asking(str(request.rel_url) if request.method == "GET" else "/", was_wrong=False)
        return await handler(request)

    return check


def _asking(wanted: str, was_wrong: bool) -> web.Response:
    page = render("token.html", wanted=wanted, was_wrong=was_wrong)
    return web.Response(status=401, text=page, content_type="text/html")


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
