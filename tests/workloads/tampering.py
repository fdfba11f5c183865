"""Does to the probe's memory what each line of stdin says: tampering.py FILE_TO_SWAP_IN"""

import mmap
import os
import sys


def find_memory():
    names = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
    [name] = (name for name in names if "gputap-control" in os.path.realpath(name))
    return int(os.path.basename(name))


def truncate():
    try:
        os.ftruncate(find_memory(), 0)
    except PermissionError:
        return "refused"


def punch():
    with mmap.mmap(find_memory(), 0) as memory:
        memory.madvise(mmap.MADV_REMOVE)


def swap():
    memory = find_memory()
    other = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
    os.ftruncate(other, os.fstat(memory).st_size)
    os.dup2(other, memory)


print("ready")
for line in sys.stdin:
    print("done", globals()[line.strip()]())
