"""Sends 100 kB calls to $OPENAI_BASE_URL: a long history, and a last message that is new each time.

python3 calls.py COUNT
"""

import http.client
import json
import os
import sys
import time
from urllib.parse import urlsplit

MESSAGES, MESSAGE_BYTES = 50, 2000


def message(role: str) -> str:
    return json.dumps({"role": role, "content": os.urandom(MESSAGE_BYTES // 2).hex()})


history = ", ".join(message("user" if number % 2 else "assistant") for number in range(1, MESSAGES - 1))
connection = http.client.HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
for _ in range(int(sys.argv[1])):
    body = f'{{"model": "echo", "messages": [{history}, {message("user")}]}}'
    connection.request("POST", "/v1/chat/completions", body.encode(), headers)
    assert json.load(connection.getresponse())["choices"][0]["message"]["content"] == "Noted."
# So that the meter has a last look at whatever served the calls.
time.sleep(1.5)
print("All calls were answered.")
