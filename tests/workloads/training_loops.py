"""Ways to write a training loop. A line on stdin names the loop to run from then on.

Each loop makes one step and returns its true loss, which is printed.
"""

import itertools
import select
import sys
import time

import torch
from torch import nn

torch.manual_seed(0)
first, second = nn.Linear(8, 8), nn.Linear(8, 1)
both = [*first.parameters(), *second.parameters()]
optimizer = torch.optim.SGD(both, lr=0.01)
optimizers = [torch.optim.SGD(first.parameters(), lr=0.01), torch.optim.Adam(second.parameters())]
lbfgs = torch.optim.LBFGS(both, lr=0.01, max_iter=3)
scaler = torch.amp.GradScaler("cpu") if hasattr(torch.amp, "GradScaler") else None
counter = itertools.count()


def forward():
    time.sleep(0.003)
    return second(first(torch.randn(4, 8))).square().mean()


def backward(loss):
    loss.backward()
    return loss.item()


def update(*chosen):
    for each in chosen:
        each.step()
        each.zero_grad()


def plain():
    loss = backward(forward())
    update(optimizer)
    return loss


def clipped():
    """Returns the norm in place of the loss."""
    backward(forward())
    norm = nn.utils.clip_grad_norm_(both, 0.1)
    update(*optimizers)
    return norm.item()


def spaced_updates():
    """Steps of 30 ms at least, with two updates that are half of that apart."""
    loss = backward(forward())
    for each in optimizers:
        time.sleep(0.015)
        update(each)
    return loss


def accumulate():
    total = 0
    for _ in range(4):
        total += backward(forward() / 4)
    update(optimizer)
    return total


def two_optimizers():
    loss = backward(forward())
    update(*optimizers)
    return loss


def adversarial():
    total = backward(forward())
    update(optimizers[0])
    total += backward(forward())
    update(optimizers[1])
    return total


def scaled(change=lambda loss: loss):
    loss = forward()
    change(scaler.scale(loss)).backward()
    if next(counter) % 2:
        first.weight.grad[0, 0] = float("inf")  # the scaler skips this update
    scaler.step(optimizer)
    scaler.update(1024.0)
    optimizer.zero_grad()
    return loss.item()


def changed_after_scaling():
    return scaled(lambda loss: loss / 2)


def closure():
    losses = []

    def evaluate():
        lbfgs.zero_grad()
        loss = forward()
        losses.append(backward(loss))
        return loss

    lbfgs.step(evaluate)
    return losses[0]


def checkpointed():
    import torch.utils.checkpoint

    inputs = torch.randn(4, 8, requires_grad=True)
    hidden = torch.utils.checkpoint.checkpoint(first, inputs, use_reentrant=True)
    loss = backward(second(hidden).square().mean())
    update(optimizer)
    return loss


def in_dtype(dtype):
    loss = backward(forward().to(dtype))
    update(optimizer)
    return loss


def bfloat16():
    return in_dtype(torch.bfloat16)


def float16():
    return in_dtype(torch.float16)


def float64():
    return in_dtype(torch.float64)


def two_losses():
    losses = [forward(), forward()]
    torch.autograd.backward(losses)
    update(optimizer)
    return losses[0].item() + losses[1].item()


class Spy(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ != "data_ptr", "the job saw gputap read its loss"
        return function(*args, **kwargs or {})


def under_a_mode():
    with Spy():
        loss = forward()
        torch.autograd.backward(loss)
    update(optimizer)
    return loss.item()


def from_gradients():
    first(torch.randn(4, 8)).backward(torch.ones(4, 8) / 1000)
    update(optimizer)
    return 0.0


def never_updates():
    return backward(forward())


def forbid_profiling():
    import calls

    calls.forbid_profiling()
    return plain


def main():
    loop = plain
    while True:
        print(f"loss {float(loop()).hex()}")
        if select.select([sys.stdin], [], [], 0)[0]:
            loop = globals()[sys.stdin.readline().strip()]
            loop = loop() if loop is forbid_profiling else loop
            loop()
            print("switched")


if __name__ == "__main__":
    main()
