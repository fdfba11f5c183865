"""Takes steps, as does a child that it forks, until a line of input. Then the child spins and the
parent waits for a lock that it holds.
"""

import _thread
import os
import select


def step():
    sum(range(2000))
    return select.select([0], [], [], 0.01)[0]


def spin():
    while True:
        pass


def deadlock():
    lock = _thread.allocate_lock()
    lock.acquire()
    print("hanging", flush=True)
    lock.acquire()


told, tell = os.pipe()
child = os.fork()
if not child:
    os.dup2(told, 0)
    while not step():
        pass
    spin()
print(os.getpid(), child, flush=True)
while not step(*()):  # on Python 3.11, watch sees only such calls
    pass
os.write(tell, b"!")
deadlock()
