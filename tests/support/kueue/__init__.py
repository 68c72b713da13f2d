"""Kueue for tests: a stand-in, a launcher for the real program, and one way to drive both.

| File | What it is |
|---|---|
| `fixtures.py` | Worlds that have Kueue |
| `administrator.py` | `world.kueue`, with which a story makes queues and looks at Workloads |
| `setups.py` | Kueue's kinds, and the ways in which it can be configured |
| `stand_in/` | What Kueue 0.19 would do next, as pure functions |
| `in_memory.py` | Runs the stand-in on a `Store`, for paper worlds and the simulator |
| `on_server.py` | Runs the stand-in against a real API server |
| `program.py` | Runs the real Kueue against a real API server |
"""
