"""Providers with no strict double: Claude on Vertex, and one whose protocol only litellm can read."""

import json
import socket
import threading
from contextlib import asynccontextmanager, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.adapters.test_gateway import HELLO, gateway_to
from tieout.adapters.gateway.protocols import PROTOCOLS
from tieout.adapters.scripted.replies import write_reply
from tieout.domain.usage import Usage


@asynccontextmanager
async def serving(handle):
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@contextmanager
def in_a_thread(answer):
    """A server apart from the test's event loop, so that it also answers a client that blocks."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            status, body = answer(self.path)
            self.send_response(status)
            self.send_header("retry-after", "0")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def vertex_params():
    """A model's `params`, for a service account whose token comes from a server of the test's own."""
    key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    with in_a_thread(lambda _: (200, {"access_token": "granted", "expires_in": 3600})) as url:
        account = {"type": "service_account", "project_id": "ours", "client_email": "tester", "token_uri": url}
        yield {"vertex_credentials": json.dumps(account | {"private_key": key.decode()}), "vertex_location": "global"}


@pytest.mark.parametrize("api", PROTOCOLS)
async def test_claude_on_vertex_is_streamed_with_a_token_a_limit_and_cache_marks(provider, vertex_params, api):
    seen = []

    async def handle(request):
        seen.append((request.path, request.headers["authorization"], await request.json()))
        body = PROTOCOLS["messages"].stream(write_reply("messages", "m", HELLO, Usage(input=1000, output=10)))
        return web.Response(body=body, content_type="text/event-stream")

    async with (
        serving(handle) as url,
        gateway_to(provider, (), id="vertex_ai/claude-opus-5-5", base_url=url, params=vertex_params) as client,
    ):
        status, received = await client.post(api)
    assert (status, b"Hello." in received, client.last.cost_usd) == (200, True, pytest.approx(0.00315))
    ((path, authorization, sent),) = seen
    assert (path.rpartition("/")[2], authorization) == ("claude-opus-5-5:streamRawPredict", "Bearer granted")
    assert (sent["anthropic_version"], "model" in sent, sent["stream"]) == ("vertex-2023-10-16", False, True)
    # A harness that speaks Messages has chosen both for itself.
    assert (sent["max_tokens"], "cache_control" in str(sent)) == (
        (100, False) if api == "messages" else (128_000, True)
    )


@pytest.mark.parametrize("api", PROTOCOLS)
async def test_ollamas_own_protocol_is_left_to_litellm_and_its_status_is_kept(provider, api):
    message = {"role": "assistant", "content": "Hello."}
    whole = {"model": "m", "message": message, "done": True, "prompt_eval_count": 1000, "eval_count": 10}
    replies, paths = [(429, {"error": "Busy."}), (200, whole)], []

    def answer(path):
        paths.append(path)
        return replies.pop(0) if path == "/api/chat" else (200, {})

    with in_a_thread(answer) as url:
        async with gateway_to(provider, (), id="ollama_chat/m", base_url=url) as client:
            status, received = await client.post(api)
    assert (status, b"Hello." in received, client.statuses) == (200, True, ["unavailable", "answered"])
    assert [call.cost_usd for call in client.calls.values()] == [0, pytest.approx(0.00315)]
    # A request for the model's details would have blocked the worker's event loop.
    assert paths == ["/api/chat", "/api/chat"]


@pytest.mark.parametrize("model", ["huggingface/lab/private-model", "hosted_vllm/lab/private-model"])
@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_a_model_on_a_server_of_its_own_is_looked_up_nowhere_else(provider, monkeypatch, api, model):
    look_up, hosts = socket.getaddrinfo, set()

    def only_loopback(host, *arguments, **options):
        hosts.add(host)
        if host != "127.0.0.1":
            raise socket.gaierror
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("HF_TOKEN", "a-token")
    async with gateway_to(provider, (), id=model, base_url=provider.url) as client:
        status, _ = await client.post(api)
    assert (status, hosts - {"127.0.0.1"}) == (200, set())
