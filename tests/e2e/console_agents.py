"""An agent that is only its protocol (docs/internals/console.md), a request at a time."""

import http.client
import json
import secrets
from urllib.parse import urlsplit

from harness import PATIENCE

PART_SIZE = 4 << 20


def parts_of(data):
    return [data[at : at + PART_SIZE] for at in range(0, len(data), PART_SIZE)]


def hosting(*pods, job=None, idle=()):
    """The part of a report for pods ("namespace/name"), each with a process on a GPU of its own."""
    places = [pod.split("/") for pod in (*pods, *idle)]
    return {
        "gpus": [{"index": index, "name": "H100"} for index in range(len(pods))],
        "pods": [{"namespace": space, "name": name, "phase": "Running"} for space, name in places],
        "processes": [
            {"pid": 100 + index, "command": "python train.py", "job": job, "gpus": [index]}
            | {"namespace": space, "pod": name}
            for index, (space, name) in enumerate(places[: len(pods)])
        ],
    }


class SimulatedAgent:
    """Joins and reports at once. Change `url` to have it speak to another replica."""

    def __init__(self, url, join_token, name, **report):
        self.url, self.name, self.token = url, name, secrets.token_urlsafe()
        self.state = {}  # what it reports
        self.running = []  # the ids of the tasks that it holds
        self.ask("POST", "join", {"node": name, "token": self.token}, 201, token=join_token)
        self.report(**report)

    def ask(self, method, path, body=None, status=200, token=None):
        """At agent/PATH. With status=None, returns the status and checks nothing."""
        is_bytes = isinstance(body, bytes)
        headers = {
            "Authorization": f"Bearer {token or self.token}",
            "Content-Type": "application/octet-stream" if is_bytes else "application/json",
        }
        data = body if is_bytes or body is None else json.dumps(body).encode()
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)
        try:
            connection.request(method, f"/api/v1/agent/{path}", data, headers)
            answer = connection.getresponse()
            text = answer.read()
        finally:
            connection.close()
        if status is None:
            return answer.status
        assert answer.status == status, f"{method} {path}: {answer.status} {text}"
        return json.loads(text) if text else None

    def report(self, **changes):
        self.state |= changes
        return self.ask("POST", "report", self.state)

    def poll(self, wait=0):
        """The answer. It holds the tasks in it from now on, and drops the cancelled ones."""
        answer = self.ask("GET", f"tasks?wait={wait}&running={','.join(self.running)}")
        held = [*self.running, *(task["id"] for task in answer["tasks"])]
        self.running = [task for task in held if task not in answer["cancelled"]]
        return answer

    def take(self, wait=60):
        """The one task that is waiting, or comes next."""
        (task,) = self.poll(wait)["tasks"]
        return task

    def send_part(self, task, number, data, status=204):
        return self.ask("PUT", f"tasks/{task['id']}/parts/{number}", data, status)

    def finish(self, task, result, status=204):
        answer = self.ask("POST", f"tasks/{task['id']}/result", result, status)
        if status == 204 and task["id"] in self.running:
            self.running.remove(task["id"])
        return answer

    def deliver(self, task, trace, **more):
        for number, part in enumerate(parts := parts_of(trace)):
            self.send_part(task, number, part)
        self.finish(task, {"status": "completed", "parts": len(parts), **more})

    def fail(self, task, reason):
        self.finish(task, {"status": "failed", "reason": reason})
