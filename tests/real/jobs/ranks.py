"""Trains a transformer under torchrun, with loader workers: ranks.py ddp|fsdp"""

import bz2
import random
import sys
from pathlib import Path

import planted
import torch
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard

TOKENS, WIDTH, VOCABULARY = 32, 128, 256
SHARD_BYTES = 1_000_000  # unpacking these must cost more than FSDP's own collectives do over gloo


class Shard(torch.utils.data.Dataset):
    def __init__(self, rank):
        self.rank = rank
        self.text = random.Random(rank).randbytes(SHARD_BYTES)
        self.archive = bz2.compress(self.text)

    def __len__(self):
        return len(self.text) - TOKENS

    def unpack(self):
        return bz2.decompress(self.archive)

    def download(self):
        Path("source").read_bytes()  # a pipe that nobody writes to

    def __getitem__(self, index):
        fault = Path("fault").read_text() if self.rank == 1 else "none"
        if fault == "silent_source":
            self.download()
        text = self.unpack() if fault == "packed_shard" else self.text
        return torch.tensor(list(text[index : index + TOKENS + 1]))


def make_model(kind):
    blocks = [nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY))
    if kind == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    for part in (*blocks, model):
        fully_shard(part)
    return model


def log_samples(logits):
    return [str(row) for row in logits.softmax(-1).flatten(0, 1).tolist() * 4]


def train(model, rank):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for batch in torch.utils.data.DataLoader(Shard(rank), batch_size=8, num_workers=2):
        logits = model(batch[:, :-1])
        nn.functional.cross_entropy(logits.transpose(1, 2), batch[:, 1:]).backward()
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0 and planted.fault == "logging":
            log_samples(logits)
        planted.next_step(f"rank {rank}")


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    train(make_model(sys.argv[1]), distributed.get_rank())
