"""A receiver for the console's webhook."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import wait_until


class Receiver(ThreadingHTTPServer):
    """`calls` has the headers and bytes of those it accepted. It refuses the next `refusals`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.calls, self.refusals = [], 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def messages(self, job):
        every = (json.loads(body) for _, body in self.calls)
        return [message for message in every if message["job"] == job]

    def await_message(self, job):
        return wait_until(lambda: self.messages(job), f"the webhook of {job}")[0]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        refuses = self.server.refusals > 0
        if refuses:
            self.server.refusals -= 1
        else:
            self.server.calls.append((self.headers, body))
        self.send_response(503 if refuses else 204)
        self.end_headers()

    def log_message(self, *_):
        pass
