"""The API's description is valid, and true of what is sent and answered."""

import re
from importlib import import_module
from pathlib import Path

import pytest
from console import serving
from console_agents import SimulatedAgent, hosting
from harness import CACHE, wait_until
from test_console_plans import stall
from traces import training


@pytest.fixture
def checkers(monkeypatch):
    monkeypatch.syspath_prepend(CACHE / "openapi")
    return import_module("openapi_spec_validator"), import_module("jsonschema")


class Checked:
    """Holds each request and answer against the description, which may leave out no field."""

    def __init__(self, client, jsonschema):
        self.client, self.jsonschema = client, jsonschema
        self.document = client.get("openapi.json")
        for schema in self.document["components"]["schemas"].values():
            schema.setdefault("additionalProperties", False)
        self.operations = {
            (method.upper(), path.removeprefix("/api/v1/")): operation
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }
        self.used = set()

    def check(self, value, described):
        content = described.get("content", {})
        if "application/json" in content:
            schema = content["application/json"]["schema"]
            self.jsonschema.validate(value, schema | {"components": self.document["components"]})
        else:
            assert isinstance(value, bytes) if content else value is None

    def __call__(self, request, body=None, status=None, **query):
        method, path = request.split()
        (key,) = [
            key
            for key in self.operations
            if key[0] == method and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", key[1]), path)
        ]
        self.used.add(key)
        operation = self.operations[key]
        assert set(query) <= {it["name"] for it in operation["parameters"]}
        self.check(body, operation.get("requestBody", {}))
        usual = next(iter(operation["responses"]))
        value = self.client.call(method, path, body, status or int(usual), **query)
        self.check(value, operation["responses"]["default" if status else usual])
        return value


def use_records(ask, agent):
    trace = Path(training()).read_bytes()
    task = {"kind": "profile", "target": {"job": "train", "pids": [100]}, "steps": 3, "skip": 1}
    path = f"records/{ask('POST records', task)['id']}"
    agent.deliver(agent.take(), trace)
    wait_until(lambda: ask(f"GET {path}")["status"] == "completed")
    ask(f"GET {path}/report")
    ask(f"GET {path}/files/all.tap")
    ask(f"GET {path}/trace/summary")
    ask(f"POST {path}/trace/query", b"SELECT 1")
    ask(f"POST records/{ask(f'POST {path}/rerun')['id']}/cancel")

    upload = ask("POST uploads", {"name": "a.tap", "bytes": len(trace)})["id"]
    ask(f"PUT uploads/{upload}/parts/0", trace)
    ask(f"POST uploads/{upload}/finish", {"parts": 1})
    stall(agent, "train", pods=["lab/train-0"], namespace="lab")
    assert len(ask("GET records", limit=10)) == 4
    ask("GET records", kind="profile", before=upload)
    ask(f"DELETE {path}")


def use_plans(ask):
    ask("PUT configs/c", ask("POST configs", {"name": "c"}))
    ask("PUT plans/p", ask("POST plans", {"name": "p", "config": "c", "nodes": ["gpu-1"]}))
    for path in ("configs", "configs/c", "plans", "plans/p"):
        ask(f"GET {path}")
    ask("DELETE configs/c", status=409)
    ask("DELETE plans/p")
    ask("DELETE configs/c")
    ask("GET nodes/absent/trace/history", status=404)
    ask("POST nodes/gpu-1/trace/query", b"SELECT 1", status=400)


def test_the_description_is_valid_and_true(checkers, tmp_path):
    with serving("sqlite", tmp_path) as server:
        checkers[0].validate(server.viewer.get("openapi.json"))
        ask = Checked(server.admin, checkers[1])
        assert all(it["summary"] and it["operationId"] for it in ask.operations.values())
        agent = SimulatedAgent(server.url, server.join_token, "gpu-1", **hosting("lab/train-0"))

        ask("PUT nodes/gpu-1/labels", {"pool": "a"})
        assert ask("GET nodes", details="true", health="healthy", after="a", limit=5)
        assert ask("GET nodes/gpu-1") and ask("GET jobs", prefix="train", limit=5)
        use_records(ask, agent)
        use_plans(ask)
        token = ask("POST tokens", {"name": "ada", "role": "viewer", "namespaces": ["lab"]})
        ask(f"DELETE tokens/{token['id']}")
        for request in ("GET tokens", "GET audit", "GET openapi.json", "GET session"):
            ask(request)
        ask("DELETE nodes/gpu-1")
        ask("DELETE session")
        assert ask.used == {key for key in ask.operations if not key[1].startswith("agent/")}
