"""The gateway's floor: a plain proxy that parses each request and reply, and appends both to a file.

python -m benchmarks.speed.proxy URL CALLERS COMMAND...    serves that many copies of the command, and ends
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import aiohttp
from aiohttp import web


async def main(upstream: str, callers: str, *command: str) -> int:
    async def forward(request: web.BaseRequest) -> web.Response:
        body = await request.read()
        json.loads(body)
        headers = {"content-type": "application/json"}
        async with session.post(f"{upstream}/chat/completions", data=body, headers=headers) as response:
            reply = await response.read()
        json.loads(reply)
        record.write(body + reply)
        return web.Response(body=reply, headers=headers)

    with Path("calls").open("wb", buffering=0) as record:
        async with aiohttp.ClientSession() as session:
            runner = web.ServerRunner(web.Server(forward, access_log=None))
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            env = os.environ | {"OPENAI_BASE_URL": f"http://127.0.0.1:{runner.addresses[0][1]}", "OPENAI_API_KEY": "-"}
            started = [await asyncio.create_subprocess_exec(*command, env=env) for _ in range(int(callers))]
            return max([await each.wait() for each in started])


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
