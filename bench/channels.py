"""Chat messages through the webhook channel: delay, throughput and memory, with a model that answers at once."""

from __future__ import annotations

import base64
import hmac
import http.client
import json
import queue
import secrets
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from harness import arguments, figure, median_ms, scratch, table, write

KEY = secrets.token_bytes(32)
ARRIVED: queue.Queue[str] = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        ARRIVED.put(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["data"]["text"])
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def post(connection: http.client.HTTPConnection, **message: str) -> None:
    body, key, now = json.dumps({"from": "owner", **message}).encode(), uuid.uuid4().hex, str(int(time.time()))
    signature = base64.b64encode(hmac.digest(KEY, f"{key}.{now}.".encode() + body, "sha256")).decode()
    headers = {"webhook-id": key, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    connection.request("POST", "/", body, headers)
    answer = connection.getresponse()
    if answer.status != 202:
        raise RuntimeError(answer.read())
    answer.read()


def receive(count: int) -> None:
    for _ in range(count):
        ARRIVED.get(timeout=60)


def main() -> None:
    args = arguments(__doc__).parse_args()
    count = 50 if args.quick else 1000
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    channel = {"platform": "webhook", "secret_env": "HOOK_SECRET", "listen": "127.0.0.1:0",
               "url": f"http://127.0.0.1:{receiver.server_port}/"}
    with scratch(args.anyy, {"channels": {"hook": channel}}) as anyy:
        write(anyy.profile / ".env", f"HOOK_SECRET=whsec_{base64.b64encode(KEY).decode()}\n")
        rpc = anyy.connect()
        connection = http.client.HTTPConnection(urlsplit(rpc("channels.list", settle=True)[0]["listening_at"]).netloc)
        rpc("channels.pair", name="hook", user_id="owner")
        receive(1)
        idle = anyy.memory_mib("VmRSS")

        def converse() -> None:
            post(connection, text="hello")
            receive(1)

        round_trip = median_ms(converse, 51)
        start = time.perf_counter()
        for thread in range(count):
            post(connection, text="hello", thread=str(thread))
        receive(count)
        rate = count / (time.perf_counter() - start)
        table(["Measure", "Result"], [
            ("From a message to its answer, median", f"{figure(round_trip)} ms"),
            (f"{count:,} messages, each a new session, stored and answered", f"{figure(rate)} a second"),
            ("Memory with one channel, idle", f"{figure(idle)} MiB"),
            ("Memory at its peak", f"{figure(anyy.memory_mib())} MiB"),
        ])


if __name__ == "__main__":
    main()
