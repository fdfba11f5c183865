"""One of two workers that share a model: sharded_server.py RANK FOLDER

Each line on stdin is a request, which it answers with a line. The workers meet in the folder.
"""

import sys

import torch
from torch import distributed, nn

WORKERS, WIDTH, LAYERS, TOKENS = 2, 16, 200, 10


def main() -> None:
    rank, folder = sys.argv[1:]
    torch.set_num_threads(1)
    distributed.init_process_group(
        "gloo", f"file://{folder}/meeting", rank=int(rank), world_size=WORKERS
    )
    shard = nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))).requires_grad_(False)
    for _ in sys.stdin:
        state = torch.ones(1, WIDTH)
        for _ in range(TOKENS):
            state = shard(state)
        distributed.all_reduce(state)
        print("answered", flush=True)


if __name__ == "__main__":
    main()
