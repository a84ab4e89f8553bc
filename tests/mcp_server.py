"""An MCP server that runs inside sandboxes, on the standard library alone.

    mcp_server.py stdio | streamable-http PORT | sse PORT

Its tool `quote` gives a price from PRICES, and counts the calls of its session. Over HTTP it wants a key.
"""

import json
import os
import queue
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PRICES = Path(__file__).with_name("prices.json")
KEY = "Bearer b7f1c9d2e4a6-desk"
SCHEMA = {"type": "object", "properties": {"ticker": {"type": "string"}}, "required": ["ticker"]}
PAGES = {
    None: {"tools": [{"name": "halt", "description": "Ends.", "inputSchema": {"type": "object"}}], "nextCursor": "2"},
    "2": {"tools": [{"name": "quote", "description": "Gives a price.", "inputSchema": SCHEMA}]},
}


class Session:
    def __init__(self):
        self.calls = 0
        self.outbox = queue.Queue()
        self.client = None
        self.has_replied = threading.Event()

    def answer(self, request):
        if "result" in request:
            self.has_replied.set()
        if "id" not in request or "method" not in request:
            return None
        params, reply = request.get("params") or {}, {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] == "initialize":
            self.client = params["clientInfo"]["name"]
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "prices", "version": "1"}}
            return reply | {"result": about | {"protocolVersion": "2025-06-18"}}
        if request["method"] == "tools/list":
            whole = {"tools": [tool for page in PAGES.values() for tool in page["tools"]]}
            return reply | {"result": PAGES[params.get("cursor")] if os.environ.get("PAGED") else whole}
        if request["method"] != "tools/call":
            return reply | {"error": {"code": -32601, "message": "Method not found"}}
        if params["name"] == "halt":
            os._exit(3)
        if self.client == "tieout" and sys.argv[1] != "stdio":
            self.outbox.put({"jsonrpc": "2.0", "id": "ping", "method": "ping"})
            assert self.has_replied.wait(60)
        time.sleep(params["arguments"].get("seconds", 0))
        self.calls += 1
        price = json.loads(PRICES.read_text()).get(params["arguments"].get("ticker"))
        text = f"{price} over {sys.argv[1]}, call {self.calls}" if price else "no such ticker"
        return reply | {"result": {"content": [{"type": "text", "text": text}], "isError": not price}}


class Handler(BaseHTTPRequestHandler):
    sessions = {}

    def begin(self, status, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()

    def event(self, name, data):
        self.wfile.write(f": a comment\r\nevent: {name}\r\ndata: {data}\r\n\r\n".encode())

    def do_GET(self):
        if self.headers["Authorization"] != KEY:
            return self.begin(401)
        name = self.headers["Mcp-Session-Id"] or uuid.uuid4().hex
        session = self.sessions.setdefault(name, Session())
        self.begin(200, {"Content-Type": "text/event-stream"})
        if sys.argv[1] == "sse":
            self.event("endpoint", f"/messages?{name}")
        while True:
            self.event("message", json.dumps(session.outbox.get()))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = self.headers["Mcp-Session-Id"] or self.path.partition("?")[2]
        if request.get("method") == "initialize" and not name:
            self.sessions[name := uuid.uuid4().hex] = Session()
        if self.headers["Authorization"] != KEY or name not in self.sessions:
            return self.begin(400 if self.headers["Authorization"] == KEY else 401)
        reply = self.sessions[name].answer(request)
        if reply and sys.argv[1] == "sse":
            self.sessions[name].outbox.put(reply)
        if not reply or sys.argv[1] == "sse":
            return self.begin(202)
        # The protocol lets a server answer in either form.
        if request["method"] == "tools/call":
            self.begin(200, {"Content-Type": "text/event-stream"})
            return self.event("message", json.dumps(reply))
        self.begin(200, {"Content-Type": "application/json", "Mcp-Session-Id": name})
        return self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    if sys.argv[1] != "stdio":
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
    only = Session()
    for line in sys.stdin:
        if answered := only.answer(json.loads(line)):
            print(json.dumps(answered), flush=True)
