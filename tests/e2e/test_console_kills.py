"""Real agents profile a job, and an agent, a server or the database is killed meanwhile."""

import contextlib

import pytest
from console import serving
from console_nodes import STEP_ENTRY, Nodes
from console_records import await_end, profile, shares
from console_stores import KINDS
from harness import needs_root, report, wait_until

pytestmark = needs_root
BOTH = {"north": "completed", "south": "completed"}


class Fleet:
    def __init__(self, server, nodes):
        self.server, self.nodes = server, nodes
        self.ranks = nodes.train("work", plain=True)

    def shares(self, record):
        return shares(self.server.admin.get(f"records/{record['id']}"))

    def await_shares(self, record, expected):
        wait_until(lambda: self.shares(record) == expected, "the nodes' statuses")

    def start_with_north_accepted(self):
        """South is cut off as it begins to send its result, which waits on its disk."""
        wait_until(lambda: len(self.server.admin.get("jobs", prefix="work")) == 2, "the job")
        relay = self.nodes.south.relay
        relay.cuts_at = b"/parts/0 "
        body = profile(job="work") | {"steps": 2, "sources": ["pystack"], **STEP_ENTRY}
        record = self.server.admin.post("records", body)
        self.await_shares(record, {"north": "completed", "south": "running"})
        wait_until(lambda: relay.is_cut, "south's result")
        return record

    def check(self, record, expected, folder):
        self.await_shares(record, expected)
        record = await_end(self.server, record)
        assert record["status"] == "completed", record
        merged = folder / "all.tap"
        merged.write_bytes(self.server.admin.get(f"records/{record['id']}/files/all.tap"))
        assert len(report(merged)["processes"]) == list(expected.values()).count("completed")
        assert self.server.stores.sql("SELECT id FROM tasks WHERE is_open = 1") == []
        assert [rank.process.poll() for rank in self.ranks] == [None, None]
        return record


@pytest.fixture(scope="module", params=KINDS)
def fleet(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills")
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(serving(request.param, folder, "--lease", "600s"))
        nodes = stack.enter_context(Nodes(folder / "nodes", server.url, server.join_token))
        yield Fleet(server, nodes.start_agents())


def test_a_killed_agent_fails_alone_and_sends_its_result_when_it_is_back(fleet, tmp_path):
    south = fleet.nodes.south
    record = fleet.start_with_north_accepted()
    south.agent.kill()
    south.relay.mend()

    def lease_has_run_out():
        fleet.server.stores.sql("UPDATE tasks SET lease_us = 1 WHERE is_open = 1")
        return fleet.shares(record)["south"] == "failed"

    wait_until(lease_has_run_out)
    ended = fleet.check(record, BOTH | {"south": "failed"}, tmp_path)
    assert "south: its agent" in ended["reason"]
    south.start_agent()
    assert fleet.check(record, BOTH, tmp_path)["reason"] is None


def test_a_killed_server_loses_nothing(fleet, tmp_path):
    record = fleet.start_with_north_accepted()
    fleet.server.kill()
    fleet.nodes.south.relay.mend()
    if fleet.server.stores.kind == "sqlite":
        fleet.server.start()
        fleet.check(record, BOTH, tmp_path)
        return
    first = fleet.server
    with first.replica() as fleet.server:
        for node in fleet.nodes.all:
            node.relay.ports.append(fleet.server.port)
        fleet.check(record, BOTH, tmp_path)
    fleet.server = first.start()


def test_a_killed_database_loses_nothing(fleet, tmp_path):
    stores = fleet.server.stores
    if stores.kind == "sqlite":
        pytest.skip("SQLite dies only with the server")
    record = fleet.start_with_north_accepted()
    stores.kill_database()
    fleet.nodes.south.relay.mend()
    fleet.server.admin.get("records", 503)
    relay = fleet.nodes.south.relay
    relay.loses_answer_to = b"/parts/0"  # cleared once south has tried to send its result
    wait_until(lambda: not relay.loses_answer_to, "south's try")
    stores.start_database()
    wait_until(lambda: fleet.server.admin.ask("GET", "records").status == 200, "the server")
    fleet.check(record, BOTH, tmp_path)
