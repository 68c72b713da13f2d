"""Finding the jobs that `runAfter` names, in this cluster or in another one."""
