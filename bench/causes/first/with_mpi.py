"""Sum a number over all ranks at each step. `python -m mpi4py` aborts all if one raises."""

import faults
from mpi4py import MPI

for step in range(10):
    faults.at_step(step, MPI.COMM_WORLD.rank)
    MPI.COMM_WORLD.allreduce(1)
