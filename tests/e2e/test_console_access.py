"""Who may do what at the console: roles, tokens, sessions and the audit log."""

import hashlib
import re
import time
from http.cookies import SimpleCookie

import pytest
from console import answer_to, server, serving  # noqa: F401
from console_agents import SimulatedAgent, hosting
from console_stores import KINDS
from harness import wait_until

# ruff: noqa: F811

# Stated here, and not read from the server, so that a route with the wrong role is found.
FOR_VIEWERS = """
    GET session; DELETE session; GET openapi.json; GET /metrics
    GET nodes; GET nodes/{}; GET jobs; GET nodes/{}/trace/{}; POST nodes/{}/trace/{}
    GET records; GET records/{}; GET records/{}/report; GET records/{}/files/{}
    GET records/{}/trace/{}; POST records/{}/trace/{}
    GET configs; GET configs/{}; GET plans; GET plans/{}
"""
FOR_OPERATORS = """
    POST records; POST records/{}/rerun; POST records/{}/cancel; DELETE records/{}
    POST uploads; PUT uploads/{}/parts/{}; POST uploads/{}/finish
    POST configs; PUT configs/{}; DELETE configs/{}; POST plans; PUT plans/{}; DELETE plans/{}
"""
FOR_ADMINS = """
    GET tokens; POST tokens; DELETE tokens/{}; GET audit; PUT nodes/{}/labels; DELETE nodes/{}
"""
FOR_AGENTS = """
    POST agent/report; GET agent/tasks; PUT agent/tasks/{}/parts/{}; POST agent/tasks/{}/result
    PUT agent/history/{}; POST agent/stalls
"""
ALLOWED = {
    tuple(route.split()): roles
    for routes, roles in [
        (FOR_VIEWERS, {"viewer", "operator", "admin"}),
        (FOR_OPERATORS, {"operator", "admin"}),
        (FOR_ADMINS, {"admin"}),
        (FOR_AGENTS, {"agent"}),
        ("POST agent/join", {"join"}),
    ]
    for route in re.split(r"[;\n]", routes.strip())
}
PAGES = ["/", "/records/1/", "/records/1", "/nodes/n/history/", "/nodes/n/history"]


def routes_of(server):
    paths = server.viewer.get("openapi.json")["paths"]
    return {
        (method.upper(), re.sub(r"\{.*?\}", "{}", path.removeprefix("/api/v1").lstrip("/")))
        for path, operations in paths.items()
        for method in operations
        if method != "parameters"
    }


def attempt(client, method, path, **headers):
    """At things that do not exist, so that nothing changes."""
    return client.ask(method, path.replace("{}", "0"), headers=headers, wait=0)


def new_token(server, role="viewer", name="ada", **more):
    return server.admin.post("tokens", {"name": name, "role": role, **more}, 201)


def sign_in(server, token, path="/signin", **headers):
    return server.anonymous.ask("POST", path, f"token={token}".encode(), headers)


def browser_of(server, token):
    """A client with only the cookie."""
    return server.with_token(
        None, {"Cookie": sign_in(server, token).headers["Set-Cookie"].split(";")[0]}
    )


def is_sign_in_page(html):
    return b'name="token"' in html and b"<script" not in html


@pytest.mark.parametrize("kind", KINDS)
def test_every_route_with_every_role(kind, tmp_path):
    with serving(kind, tmp_path) as server:
        assert routes_of(server) | {("GET", "/metrics")} == set(ALLOWED)
        agent = SimulatedAgent(server.url, server.join_token, "gpu-1")
        revoked = new_token(server, "admin")
        server.admin.delete(f"tokens/{revoked['id']}")
        # An admin reaches every statement that the others do, so one store is enough for those.
        people = ("viewer", "operator", "admin") if kind == "sqlite" else ("admin",)
        clients = [(role, server.client(role)) for role in (*people, "join")]
        clients += [("agent", server.with_token(agent.token))]
        limited = [(role, server.client(role, ["lab"])) for role in people]
        for (method, path), roles in ALLOWED.items():
            for nobody in (server.anonymous, server.with_token(revoked["token"])):
                assert attempt(nobody, method, path).status == 401, (method, path)
            for role, client in clients + limited:
                answer = attempt(client, method, path)
                seen = (role, method, path, answer.status, answer.body[:200])
                if role not in roles:
                    assert answer.status == 403 and b"needs the role" in answer.body, seen
                elif answer.status == 403:
                    assert (role, client) in limited and b"namespace" in answer.body, seen
                else:
                    assert answer.status in (200, 204, 400, 404), seen

        for path in PAGES:
            assert is_sign_in_page(server.anonymous.get(path))
            assert is_sign_in_page(server.with_token(revoked["token"]).get(path))
            for role, client in clients:
                page = client.get(path, 403 if role in ("join", "agent") else 200)
                assert role in ("join", "agent") or b'id="app"' in page
        assert server.anonymous.get("/healthz") == b"ok\n"


def test_no_route_crosses_a_namespace(server):
    SimulatedAgent(server.url, server.join_token, "theirs", **hosting("secret/train-0"))
    SimulatedAgent(server.url, server.join_token, "shared", **hosting("secret/eval-0", "lab/a-0"))
    target = {"pods": ["secret/train-0"]}
    record = server.admin.post("records", {"kind": "diagnosis", "target": target})["id"]
    upload = server.admin.post("uploads", {"name": "secret.tap", "bytes": 1})["id"]
    server.admin.post("configs", {"name": "usual"})
    server.admin.post("plans", {"name": "all", "config": "usual", "nodes": ["theirs"]})
    existing = {"records": record, "uploads": upload, "nodes": "theirs"}
    existing |= {"configs": "usual", "plans": "all"}
    bodies = {
        "records": {"kind": "diagnosis", "target": target},
        "uploads": {"name": "x.tap", "bytes": 1, "namespaces": ["secret"]},
        "uploads/{}/parts/{}": b"x",
        "uploads/{}/finish": {"parts": 1},
        "configs": {"name": "new"},
        "plans": {"name": "new", "config": "usual", "nodes": ["shared"]},
        "plans/{}": {"config": "usual", "nodes": ["shared"]},
    }
    outsider = server.client("admin", ["lab"])
    for method, path in ALLOWED:
        area = path.split("/")[0]
        if area not in (*existing, "jobs"):
            continue
        real = path.replace("{}", existing.get(area, ""), 1).replace("trace/{}", "trace/status")
        real = real.replace("files/{}", "files/all.tap").replace("{}", "0")
        answer = outsider.ask(method, real, None if method == "GET" else bodies.get(path))
        seen = (method, real, answer.status, answer.body[:300])
        if method == "GET" and ("{}" not in path or area in ("configs", "plans")):
            assert b"secret" not in answer.body and b"theirs" not in answer.body, seen
        else:
            assert answer.status in (403, 404), seen
    # On a node that it may see, nothing of the whole node is its own.
    assert "secret" not in str(outsider.get("nodes/shared"))
    outsider.get("nodes/shared/trace/status", 403)
    outsider.put("nodes/shared/labels", {}, 403)
    outsider.delete("nodes/shared", 403)
    assert server.admin.get(f"records/{record}")["status"] == "collecting"


def test_without_a_token_not_even_the_paths_are_told(server):
    for method, path in [("GET", "nothing"), ("PATCH", "nodes"), ("GET", "/favicon.ico")]:
        answer = server.anonymous.ask(method, path)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    # It would end up in the logs of proxies.
    server.anonymous.get("nodes", 401, token=server.admin_token)


def test_a_token_is_shown_once_and_kept_as_a_hash(server):
    made = new_token(server, "operator", "Åsa <b>", namespaces=["lab", "web"])
    secret = made.pop("token")
    assert made in server.admin.get("tokens")
    session = server.with_token(secret).get("session")
    assert [session[key] for key in ("name", "role", "namespaces")] == [
        "Åsa <b>",
        "operator",
        ["lab", "web"],
    ]
    cookie = browser_of(server, secret).headers["Cookie"].split("=")[1]
    agent = SimulatedAgent(server.url, server.join_token, "hashed")
    tables = ("tokens", "sessions", "audit", "nodes")
    kept = str([server.stores.sql(f"SELECT * FROM {table}") for table in tables]) + server.log()
    for each in (secret, cookie, agent.token, server.admin_token, server.join_token):
        assert each not in kept and hashlib.sha256(each.encode()).hexdigest() in kept


def test_revoking_holds_at_once_on_every_replica(server):
    made = new_token(server)
    browser = browser_of(server, made["token"])
    with server.replica() as other:
        clients = [browser, other.with_token(None, browser.headers)]
        clients += [it.with_token(made["token"]) for it in (server, other)]
        for client in clients:
            client.get("session")
        server.admin.delete(f"tokens/{made['id']}", 204)
        for client in clients:
            client.get("session", 401)
    (listed,) = (it for it in server.admin.get("tokens") if it["id"] == made["id"])
    assert listed["revoked_us"] >= listed["created_us"]
    server.admin.delete("tokens/0", 404)


def test_a_waiting_agent_gets_no_task_once_its_token_is_revoked(server):
    agent = SimulatedAgent(server.url, server.join_token, "waiting")
    poll = server.with_token(agent.token).send("GET", "agent/tasks", wait=60)
    wait_until(lambda: server.metrics()["gputap_http_parked"] == 1)
    (token,) = (it for it in server.admin.get("tokens") if it["node"] == "waiting")
    server.admin.delete(f"tokens/{token['id']}")
    server.operator.post("records", {"kind": "diagnosis", "target": {"nodes": ["waiting"]}})
    assert answer_to(poll).status == 401
    # Nor does the join token bring it back to life.
    again = {"node": "waiting", "token": agent.token}
    server.with_token(server.join_token).post("agent/join", again, 409)


def test_joining_gives_no_other_tokens_rights(server):
    first = SimulatedAgent(server.url, server.join_token, "first")
    joiner = server.with_token(server.join_token)
    for node, token in [
        ("first", "a-secret-of-my-own"),
        ("second", first.token),
        ("second", server.admin_token),
        ("second", server.join_token),
    ]:
        joiner.post("agent/join", {"node": node, "token": token}, 409)
    joiner.post("agent/join", {"node": "second", "token": "short"}, 400)
    server.viewer.get("nodes/second", 404)


def test_a_token_expires_and_so_do_those_that_it_made(server):
    end = int(time.time() + 3600) * 10**6
    made = new_token(server, "admin", expires_us=end)
    client, browser = server.with_token(made["token"]), browser_of(server, made["token"])
    for asked, given in [(None, end), (end + 1, end), (end - 1, end - 1)]:
        wanted = {"name": "heir", "role": "admin", "expires_us": asked}
        assert client.post("tokens", wanted)["expires_us"] == given
    server.stores.sql(f"UPDATE tokens SET expires_us = 1 WHERE id = '{made['id']}'")
    client.get("session", 401)
    browser.get("session", 401)


def test_a_bad_token_is_not_made(server):
    before = server.admin.get("tokens")
    for change, cause in [
        ({"name": ""}, "name"),
        ({"name": "two\nlines"}, "name"),
        ({"name": "x" * 101}, "name"),
        ({"role": "root"}, "role"),
        ({"role": "agent"}, "joining"),
        ({"namespaces": []}, "leave it out for all"),
        ({"namespaces": "lab"}, "list"),
        ({"namespaces": ["lab", 1]}, "list"),
        ({"namespaces": ["a b"]}, "list"),
        ({"namespace": ["lab"]}, "namespace;"),  # a typo must not give all of them
        ({"role": "join", "namespaces": ["lab"]}, "join token"),
        ({"expires_us": 5}, "time to come"),
        ({"expires_us": "soon"}, "time to come"),
    ]:
        answer = server.admin.post("tokens", {"name": "ada", "role": "viewer"} | change, 400)
        assert cause in answer["error"]
    assert server.admin.get("tokens") == before


def test_a_limited_admin_stays_within_its_namespaces(server):
    limited = server.client("admin", ["red", "green"], "limited")
    beyond = [new_token(server), new_token(server, namespaces=["red", "blue"])]
    for change in [{}, {"namespaces": ["red", "blue"]}, {"role": "join"}]:
        limited.post("tokens", {"name": "wider", "role": "viewer"} | change, 403)
    within = limited.post("tokens", {"name": "within", "role": "admin", "namespaces": ["red"]})
    assert [token["name"] for token in limited.get("tokens")] == ["within", "limited"]
    assert [it["name"] for it in limited.get("tokens", limit=1, before=within["id"])] == ["limited"]
    for token in beyond:
        limited.delete(f"tokens/{token['id']}", 404)
        server.with_token(token["token"]).get("session")
    limited.delete(f"tokens/{within['id']}")
    limited.get("audit", 403)
    limited.get("/metrics", 403)


def test_a_browser_signs_in_and_out(server):
    token = new_token(server)["token"]
    answer = sign_in(server, f"+{token}%0A", "/records/7/?x=1", Origin=server.url)
    assert (answer.status, answer.headers["Location"]) == (303, "/records/7/")
    cookie = SimpleCookie(answer.headers["Set-Cookie"])["gputap_session"]
    assert cookie["httponly"] and cookie["samesite"] == "Lax" and cookie.value != token
    browser = server.with_token(None, {"Cookie": f"a=b; gputap_session={cookie.value}; c=d"})
    page = browser.ask("GET", "/")
    assert b'id="app"' in page.body
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    # Neither secret works in the other's place.
    server.with_token(cookie.value).get("session", 401)
    server.with_token(None, {"Cookie": f"gputap_session={token}"}).get("session", 401)

    csrf = {"X-CSRF-Token": browser.get("session")["csrf_token"]}
    assert "Max-Age=0" in browser.ask("DELETE", "session", headers=csrf).headers["Set-Cookie"]
    browser.get("session", 401)
    assert is_sign_in_page(browser.get("/"))

    later = browser_of(server, token)
    server.stores.sql("UPDATE sessions SET expires_us = 1")
    later.get("session", 401)


def test_signing_in_needs_a_persons_token(server):
    for token, status in [("<b>wrong", 401), ("", 401), (server.join_token, 403)]:
        answer = sign_in(server, token)
        assert answer.status == status and "Set-Cookie" not in answer.headers
        assert b'<p role="alert">' in answer.body and b"wrong" not in answer.body


def test_another_site_cannot_act_with_a_browsers_cookie(server):
    browser, other = (browser_of(server, server.admin_token) for _ in range(2))
    own, foreign = (it.get("session")["csrf_token"] for it in (browser, other))
    for (method, path), roles in ALLOWED.items():
        if method != "GET" and "admin" in roles:
            for headers in ({}, {"X-CSRF-Token": foreign}, {"X-CSRF-Token": own[:-1]}):
                answer = attempt(browser, method, path, **headers)
                assert answer.status == 403 and "CSRF" in answer.value["error"], (method, path)
    wanted = {"name": "by browser", "role": "viewer"}
    for origin, status in [("http://127.0.0.1:1", 403), ("null", 403), (server.url, 201)]:
        answer = browser.ask("POST", "tokens", wanted, {"X-CSRF-Token": own, "Origin": origin})
        assert answer.status == status
        assert not any(name.startswith("Access-Control") for name in answer.headers)
    assert sign_in(server, server.admin_token, Origin="http://127.0.0.1:1").status == 403


def test_the_audit_log_has_actions_and_refusals(server):
    made = new_token(server, name="grace")
    server.with_token(made["token"]).delete("records/it's%0Amine", 403)
    sign_in(server, made["token"])
    sign_in(server, "wrong", **{"X-Forwarded-For": "192.0.2.1"})  # believed only with a proxy
    server.admin.get("nodes")
    server.admin.delete(f"tokens/{made['id']}")
    entries = server.admin.get("audit", limit=5)
    assert [[it[key] for key in ("author", "action", "subject", "status")] for it in entries] == [
        ["admin", "token.revoke", "grace (viewer)", 204],
        [None, "session.create", None, 401],
        ["grace", "session.create", None, 303],
        ["grace", "record.delete", "it's\nmine", 403],
        ["admin", "token.create", "grace (viewer)", 201],
    ]
    assert {entry["address"] for entry in entries} == {"127.0.0.1"}
    assert entries[2]["token_id"] == made["id"]
    assert server.admin.get("audit", limit=2, before=entries[1]["id"]) == entries[2:4]
    server.admin.get("audit", 400, limit=0)


def test_every_change_by_a_person_is_audited(server):
    only_asks_or_adds_bytes = ("/trace/{}", "/parts/{}")
    for (method, path), roles in ALLOWED.items():
        if method != "GET" and "admin" in roles and not path.endswith(only_asks_or_adds_bytes):
            before = server.admin.get("audit", limit=1)
            answer = attempt(server.admin, method, path)
            (entry,) = server.admin.get("audit", limit=1)
            assert [entry] != before and entry["status"] == answer.status, (method, path)


def test_nothing_happens_that_cannot_be_audited(server):
    before = server.admin.get("tokens")
    server.stores.sql("ALTER TABLE audit RENAME TO away")
    try:
        server.admin.post("tokens", {"name": "unseen", "role": "admin"}, 500)
    finally:
        server.stores.sql("ALTER TABLE away RENAME TO audit")
    assert server.admin.get("tokens") == before
