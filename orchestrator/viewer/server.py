"""The viewer's routes, and the loop that serves them."""

import asyncio
import os
import re
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from posixpath import basename
from urllib.parse import quote

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler

from tieout.domain.errors import BadInput, RunFailed, suggest
from tieout.orchestrator.execution.readers import StoredFiles
from tieout.orchestrator.store.location import Location
from tieout.orchestrator.viewer import attempt_pages, finding_pages, review_pages, run_pages, sweep_pages
from tieout.orchestrator.viewer.caching import CachingStore
from tieout.orchestrator.viewer.charts.catalog import charts
from tieout.orchestrator.viewer.charts.drawing import warm_up
from tieout.orchestrator.viewer.document import show_document
from tieout.orchestrator.viewer.guard import add_headers, choose_token, guard
from tieout.orchestrator.viewer.links import Query, number, required, url
from tieout.orchestrator.viewer.places import FOLDERS
from tieout.orchestrator.viewer.rendering import STATIC, compile_templates, render
from tieout.orchestrator.viewer.report import html_report
from tieout.orchestrator.viewer.sweep_pages import Content, board_of

USUAL_PORT = 7575
PAGES_KEPT = 8

log = structlog.get_logger()


class Viewer:
    def __init__(self, location: Location, sandbox: str) -> None:
        self.files = StoredFiles(location, sandbox)
        self._location = location
        self._store = CachingStore(location) if location.exists() else None
        if self._store:
            # The first query is slow to prepare, and no page should wait for that.
            self._store.stamp()
        # A page is made again only once the store's stamp has changed.
        self._content = lru_cache(PAGES_KEPT)(lambda make, stamp, query: make(self.store, dict(query)))

    @property
    def store(self) -> CachingStore:
        """Opening a store would create it, so the viewer waits for a run to."""
        if not self._location.exists():
            raise BadInput(f"there is no store at {self._location.folder}. Run a sweep there, or set TIEOUT_STORE.")
        self._store = self._store or CachingStore(self._location)
        return self._store

    def prepare(self, sweep: str) -> None:
        """With no sweep named, the one that ran last."""
        # The page says why, where there is nothing to show.
        with suppress(BadInput):
            for name in [sweep] if sweep else [each.name for each in self.store.sweeps()[:1]]:
                self.store.prepare(name)

    def routes(self) -> list[web.RouteDef]:
        others = [attempt_pages.attempt, attempt_pages.source, attempt_pages.call, review_pages.review]
        others += [run_pages.run, finding_pages.search, finding_pages.flags]
        pages = sweep_pages.PAGES | {f"/{each.__name__}": each for each in others}
        return [
            *(web.get(path, partial(self.page, make)) for path, make in pages.items()),
            *(web.get(f"/{each.__name__}", each) for each in (self.compare, self.download, self.chart, self.report)),
            web.get("/stamp", self.stamp),
            web.post("/label", self.label),
            web.post("/review", self.answer),
            web.post("/stop", self.stop),
        ]

    async def page(self, make: Callable[[CachingStore, Query], Content], request: web.Request) -> web.Response:
        query = dict(request.query)
        if request.path == "/" and not self._location.exists():
            return _html(render("sweeps.html", sweeps=[], stamp="", folder=self._location.folder))
        # First, so that a change while the page is made is not missed.
        stamp = await asyncio.to_thread(self.store.stamp)
        template, made = await asyncio.to_thread(self._content, make, stamp, tuple(query.items()))
        values = dict(made)
        if "places" in values and (tab := values.get("tab", query.get("tab"))) in FOLDERS:
            values["document"] = await show_document(values["places"], self.files, query | {"tab": tab})
        values |= {"stamp": stamp, "query": query, "folder": self._location.folder}
        return _html(await asyncio.to_thread(render, template, **values))

    async def compare(self, request: web.Request) -> web.Response:
        return await self.page(partial(attempt_pages.side_by_side, ids=request.query.getall("id", [])), request)

    async def stamp(self, _: web.Request) -> web.Response:
        return web.Response(text=await asyncio.to_thread(self.store.stamp) if self._location.exists() else "")

    async def label(self, request: web.Request) -> web.Response:
        query = dict(request.query)
        anchor = f"verdict-{number(query, 'verdict')}"
        await asyncio.to_thread(attempt_pages.label, self.store, query, await _fields(request))
        back = {key: value for key, value in query.items() if key not in ("criterion", "verdict")}
        raise web.HTTPSeeOther(url("attempt", anchor, **back))

    async def answer(self, request: web.Request) -> web.Response:
        fields = await _fields(request)
        raise web.HTTPSeeOther(await asyncio.to_thread(review_pages.answer, self.store, dict(request.query), fields))

    async def stop(self, request: web.Request) -> web.Response:
        await asyncio.to_thread(run_pages.stop, self.store, request.query, await _fields(request))
        raise web.HTTPSeeOther(url("run", sweep=request.query["sweep"]))

    async def download(self, request: web.Request) -> web.Response:
        places_of = review_pages.places_of if "item" in request.query else attempt_pages.places_of
        places = await asyncio.to_thread(places_of, self.store, request.query)
        folder, path = (required(request.query, key) for key in ("tab", "file"))
        return _attachment(await self.files.content(places.digest(folder, path)), basename(path))

    async def chart(self, request: web.Request) -> web.Response:
        sweep, name, format = (required(request.query, key) for key in ("sweep", "name", "format"))

        def draw() -> bytes:
            board = board_of(self.store, request.query)
            named = charts(self.store, board, sweep_pages.listed_tasks(board, request.query).items)
            if name not in named or format not in ("svg", "png"):
                raise BadInput(f"there is no chart '{name}.{format}'. {suggest(name, named)} Ask for svg or png.")
            if not (drawing := named[name]()):
                raise BadInput(f"'{sweep}' has nothing to draw for '{name}' yet.")
            return drawing.svg() if format == "svg" else drawing.png()

        return _attachment(await asyncio.to_thread(draw), f"{name}.{format}")

    async def report(self, request: web.Request) -> web.Response:
        sweep = required(request.query, "sweep")
        board = await asyncio.to_thread(board_of, self.store, request.query)
        page = await asyncio.to_thread(html_report, self.store, board)
        return _attachment(page.encode(errors="backslashreplace"), f"{sweep}.html")


async def _fields(request: web.Request) -> Query:
    return {key: value for key, value in (await request.post()).items() if isinstance(value, str)}


def _html(page: str, status: int = 200) -> web.Response:
    body = page.encode(errors="backslashreplace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def _attachment(content: bytes, name: str) -> web.Response:
    plain = re.sub(r"[^\w .()+-]", "_", name)
    disposition = f"attachment; filename*=UTF-8''{quote(plain)}"
    return web.Response(
        body=content, content_type="application/octet-stream", headers={"Content-Disposition": disposition}
    )


@web.middleware
async def _errors_as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except BadInput as error:
        status, title = (400, "Nothing was stored") if request.method == "POST" else (404, "Nothing to show")
        message = str(error)
    except web.HTTPNotFound:
        status, title, message = 404, "No such page", "the viewer has nothing at this address."
    except RunFailed as error:
        status, title, message = 503, "The store failed", str(error)
    except web.HTTPException:
        raise
    except Exception as error:
        log.exception(f"The page {request.path} failed: {error!r}", show=True)
        status, title, message = 500, "This page failed", f"a fault in tieout: {error!r}. The store's log has more."
    # What is missing now may come with the next run, so such a page asks again.
    return _html(render("error.html", title=title, message=message, is_awaited=status == 404), status)


@asynccontextmanager
async def serving(
    location: Location, host: str, port: int | None, token: str | None = None, sandbox: str = "auto", sweep: str = ""
) -> AsyncIterator[str]:
    """Gives the address to open: that of the sweep's leaderboard, or with no sweep that of the list.

    With no token it makes one, which is in that address. With no port it takes the usual one, or any that is free.
    """
    chosen = choose_token(host, token)
    viewer = Viewer(location, sandbox)
    viewer.prepare(sweep)
    application = web.Application(middlewares=[guard(chosen), _errors_as_pages])
    application.add_routes([*viewer.routes(), web.static("/static", STATIC)])
    application.on_response_prepare.append(add_headers)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        listener = _listen(host, port)
        await web.SockSite(runner, listener).start()
        query = ({"sweep": sweep} if sweep else {}) | ({"token": chosen.secret} if chosen.is_own else {})
        origin = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        yield origin + url("leaderboard" if sweep else "", "", **query)
    finally:
        await runner.cleanup()
        viewer.files.close()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise BadInput(f"the viewer cannot listen at {host}, port {port}: {cause}. Choose another.") from None


async def serve(location: Location, host: str, port: int | None, token: str | None, sandbox: str, sweep: str) -> None:
    """Prints the address to open, and serves until it is cancelled."""
    # So that the first page need not wait for these.
    compile_templates()
    warm_up()
    async with serving(location, host, port, token, sandbox, sweep) as address:
        print(address, flush=True)
        await asyncio.Event().wait()
