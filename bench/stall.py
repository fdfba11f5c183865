"""How long a stall takes to reach the webhook, with every setting at its default. Needs root.

docs/measurements.md has the method. Exits with 1 if the target is missed.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))

from console import serving
from console_history import await_steps
from console_nodes import Nodes
from harness import wait_until
from webhooks import Receiver

TARGET = 60


def measure(folder: Path) -> bool:
    with (
        Receiver() as receiver,
        serving("sqlite", folder / "server", "--webhook", receiver.url) as server,
        Nodes(folder / "nodes", server.url, server.join_token) as nodes,
    ):
        nodes.start_agents("--scan-interval", "5s")  # as outside tests
        server.operator.post("configs", {"name": "usual"})
        server.operator.post("plans", {"name": "all", "config": "usual", "all_nodes": True})
        ranks = nodes.train("stalling")
        for node, rank in zip(nodes.all, ranks, strict=True):
            await_steps(server, node, rank)
        ranks[1].plant("hang")
        planted = time.time()
        message = receiver.await_message("stalling")
        called = time.time() - planted
        record = server.viewer.get(f"records/{message['record']}")
        print(f"the diagnosis started after {record['created_us'] / 1e6 - planted:.1f} s")
        print(f"the webhook was called after {called:.1f} s (target {TARGET} s): {message['text']}")
        wait_until(
            lambda: len(server.viewer.get(f"records/{record['id']}")["stall"]["reports"]) > 1
        )
        blamed = [row["rank"] for row in message["culprits"]]
        return called <= TARGET and blamed == [1] and len(server.viewer.get("records")) == 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch)) else 1)
