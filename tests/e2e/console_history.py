"""A node's history, as the console relays it."""

from harness import wait_until


def history(server, node, route="", **query):
    return server.viewer.get(f"nodes/{node.name}/trace/history{route}", **query)


def await_steps(server, node, rank):
    """Returns the process's id in the history."""

    def stepping():
        for process in history(server, node)["processes"]:
            if process["pid"] == rank.pid:
                heat = history(server, node, "/heat", process=process["id"])
                return any(heat["step_us"]) and process["id"]
        return None

    return wait_until(stepping, "steps in the history")
