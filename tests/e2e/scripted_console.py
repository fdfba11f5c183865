"""A console that offers an agent whatever a test gives it, as a broken or newer server might."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from harness import wait_until


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        status, value = self.server.answer(url.path.split("/")[4:], parse_qs(url.query), body)
        text = value if isinstance(value, bytes) else json.dumps(value).encode()
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


class ScriptedConsole(ThreadingHTTPServer):
    """`refusals[id]` lists the (status, body) with which that task's next requests are answered."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.open, self.parts, self.results, self.refusals = {}, {}, {}, {}
        self.url, self.reports = f"http://127.0.0.1:{self.server_port}", []
        self.withdrawn, self._news = set(), threading.Condition()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, path, query, body):
        if path == ["tasks"]:
            held = query.get("running", [""])[0].split(",")
            with self._news:
                self._news.wait_for(lambda: any(self._news_for(held)), int(query["wait"][0]))
                tasks, cancelled = self._news_for(held)
            return 200, {"now_us": time.time_ns() // 1000, "tasks": tasks, "cancelled": cancelled}
        if path[0] != "tasks":
            self.reports.append(json.loads(body))
            return 200, {"report_interval_s": 10}
        name = path[1]
        if self.refusals.get(name):
            return self.refusals[name].pop(0)
        if path[2] == "parts":
            self.parts.setdefault(name, []).append(body)
        else:
            with self._news:
                self.open.pop(name, None)
            self.results[name] = json.loads(body)
        return 204, b""

    def _news_for(self, held):
        tasks = [task for name, task in self.open.items() if name not in held]
        return tasks, [name for name in held if name in self.withdrawn]

    def withdraw(self, name):
        with self._news:
            self.open.pop(name, None)
            self.withdrawn.add(name)
            self._news.notify_all()

    def offer(self, name, spec, **members):
        kind = "diagnose" if spec.get("kind") == "diagnosis" else "capture"
        with self._news:
            self.open[name] = {"id": name, "type": kind, "spec": spec, **members}
            self._news.notify_all()

    def result(self, name):
        return wait_until(lambda: self.results.get(name), f"the result of {name}")

    def close(self):
        self.shutdown()
        self.server_close()
