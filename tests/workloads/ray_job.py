"""Runs an actor on each node of a Ray cluster, and prints the variables that each was given."""

import json
import os
import socket
import sys

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def work_of_a_worker():
    names = ("FROM_INIT", "FROM_ACTOR", "FROM_SUBMIT", "FROM_BASH_ENV")
    found = {name: os.environ[name] for name in names if name in os.environ}
    return {"host": socket.gethostname(), "preloads": "libz" in os.environ["LD_PRELOAD"], **found}


@ray.remote(num_cpus=0)
class Worker:
    def run(self):
        return work_of_a_worker()


def main():
    options = json.loads(sys.argv[1]) if sys.argv[1:] else {}
    ray.init(runtime_env={"env_vars": {"FROM_INIT": "it's $(kept)"}}, **options)
    own = {"env_vars": {"FROM_ACTOR": "a", "LD_PRELOAD": "libz.so.1"}}
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in ray.nodes()]
    workers = [Worker.options(runtime_env=own, scheduling_strategy=at).remote() for at in places]
    results = ray.get([worker.run.remote() for worker in workers])
    print("results", json.dumps(sorted(results, key=lambda result: result["host"])))


main()
