"""Ranks of real Open MPI that take turns between barriers: mpi_ranks.py [fail]."""

import ctypes
import sys
import time

mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
rank, size = ctypes.c_int(), ctypes.c_int()


def turn():
    time.sleep(0.01)


mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(world, ctypes.byref(rank))
mpi.MPI_Comm_size(world, ctypes.byref(size))
for holder in [*range(size.value)] * 2:
    if holder == rank.value:
        turn()
    mpi.MPI_Barrier(world)
if rank.value == 0:
    print("read", sys.stdin.read(), flush=True)
if "fail" in sys.argv and rank.value == 1:
    sys.exit(5)
mpi.MPI_Barrier(world)
mpi.MPI_Finalize()
