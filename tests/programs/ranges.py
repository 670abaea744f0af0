"""Ranges of each kind that NVIDIA's `nvtx` package offers, on two threads."""

import importlib
import threading

# The package has no type information.
nvtx = importlib.import_module("nvtx")


def work() -> None:
    for step in range(50):
        with nvtx.annotate(f"batch {step % 3}, µs", color="red"):
            nvtx.push_range("load", domain="data", category="io", payload=step)
            nvtx.pop_range(domain="data")


whole = nvtx.start_range("started", domain="data")
other = threading.Thread(target=nvtx.annotate(domain="app")(work))
other.start()
work()
other.join()
nvtx.end_range(whole)
