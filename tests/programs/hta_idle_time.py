"""Runs Holistic Trace Analysis's idle-time breakdown: `hta_idle_time.py TRACE TIMING`.

Writes the seconds that it took to TIMING, not counting the interpreter's start or its imports.
"""

import sys
import time
from pathlib import Path

from hta.trace_analysis import TraceAnalysis

if __name__ == "__main__":
    trace, start = Path(sys.argv[1]), time.perf_counter()
    analysis = TraceAnalysis(trace_files={0: str(trace)}, trace_dir=str(trace.parent))
    idle, _ = analysis.get_idle_time_breakdown(ranks=[0], visualize=False)
    if idle.empty:
        sys.exit("Holistic Trace Analysis found no idle time")
    Path(sys.argv[2]).write_text(str(time.perf_counter() - start))
