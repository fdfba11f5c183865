"""Training jobs with one planted fault each. A line on stdin names the job to run from then on.

A job is a generator that yields after each step.
"""

import gc
import itertools
import queue
import select
import sys
import tempfile
import threading
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

WIDTH, BATCH = 384, 192
torch.manual_seed(0)
INPUTS, TARGETS = torch.randn(BATCH, WIDTH), torch.randn(BATCH, WIDTH)


class Batches(Dataset):
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        return INPUTS


class SlowBatches(Batches):
    def __getitem__(self, index):
        return decode_image()


def decode_image():
    time.sleep(0.08)
    return INPUTS


class Trainer:
    def __init__(self, wrap=lambda model: model):
        layers = nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        self.model = wrap(nn.Sequential(*layers))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.001)

    def train_step(self, batch=INPUTS, distort=lambda loss: loss):
        loss = (self.model(batch) - TARGETS[: len(batch)]).square().mean()
        distort(loss).backward()
        self.update()

    def update(self):
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def train_on(batches):
    trainer = Trainer()
    for batch in batches:
        yield trainer.train_step(batch)


def every(period):
    return (step % period == period - 1 for step in itertools.count())


def clean():
    return train_on(DataLoader(Batches(), batch_size=None))


def slow_loader():
    return train_on(DataLoader(SlowBatches(), batch_size=None))


def slow_workers():
    options = {"num_workers": 1, "multiprocessing_context": "fork"}
    return train_on(DataLoader(SlowBatches(), batch_size=None, **options))


def slow_prefetch_thread():
    ready, done = queue.Queue(1), threading.Event()

    def prefetch():
        for batch in DataLoader(SlowBatches(), batch_size=None):
            ready.put(batch)
            if done.is_set():
                return

    threading.Thread(target=prefetch, daemon=True).start()
    try:
        yield from train_on(iter(ready.get, None))
    finally:
        done.set()


def free_memory():
    gc.collect()


def collects_garbage():
    trainer = Trainer()
    while True:
        free_memory()
        yield trainer.train_step()


def recompiles():
    @torch.compile(backend="eager", dynamic=False)
    def scale(batch, label):
        return batch * len(label)

    def augment(step):
        return scale(INPUTS, str(step)) / 4

    torch._dynamo.config.cache_size_limit = 10_000
    torch._dynamo.config.accumulated_cache_size_limit = 10_000
    trainer = Trainer()
    for step in itertools.count():
        yield trainer.train_step(augment(step))


def upload_metrics():
    time.sleep(0.3)


def stalls():
    trainer = Trainer()
    for is_due in every(10):
        if is_due:
            upload_metrics()
        yield trainer.train_step()


class SlowDisk:
    def __init__(self, file):
        self.file, self.flush = file, file.flush

    def write(self, data):
        time.sleep(len(data) / 8e6)
        return self.file.write(data)


def write_checkpoint(model):
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), SlowDisk(file))


def checkpoints():
    trainer = Trainer()
    for is_due in every(10):
        if is_due:
            write_checkpoint(trainer.model)
        yield trainer.train_step()


def distorted(distort, period):
    trainer = Trainer()
    for is_due in every(period):
        yield trainer.train_step(distort=distort) if is_due else trainer.train_step()


def loss_is_nan():
    return distorted(lambda loss: loss + float("nan"), 6)


def loss_spikes():
    return distorted(lambda loss: loss + 50, 7)


def gradient_spikes():
    return distorted(lambda loss: loss.detach() + 100 * (loss - loss.detach()), 7)


def python_heavy():
    """Hooks slow this loader many times over, though it is quick without them."""

    class Tokens(Batches):
        def __getitem__(self, index):
            for token in range(100_000):
                abs(token)
            return INPUTS

    trainer = Trainer()
    for batch in DataLoader(Tokens(), batch_size=None):
        time.sleep(0.02)  # in place of most arithmetic, whose time varies
        yield trainer.train_step(batch[:1])


def serve(jobs):
    job = jobs["clean"]()
    next(job)
    print("ready")
    while True:
        next(job)
        if select.select([sys.stdin], [], [], 0)[0]:
            job.close()
            job = jobs[sys.stdin.readline().strip()]()
            for _ in range(3):
                next(job)
            print("switched")


if __name__ == "__main__":
    serve(globals())
