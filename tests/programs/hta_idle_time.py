"""Runs Holistic Trace Analysis's idle-time breakdown on a folder of traces: `hta_idle_time.py FOLDER`.

Prints the seconds that it took, not counting the interpreter's start or its imports.
"""

import sys
import time

from hta.trace_analysis import TraceAnalysis

if __name__ == "__main__":
    start = time.perf_counter()
    idle, _ = TraceAnalysis(trace_dir=sys.argv[1]).get_idle_time_breakdown(ranks=[0], visualize=False)
    if idle.empty:
        sys.exit("Holistic Trace Analysis found no idle time")
    print(time.perf_counter() - start)
