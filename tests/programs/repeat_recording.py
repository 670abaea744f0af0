"""Makes a large input by repeating a real one in time: `repeat_recording.py FIXTURE.gz TIMES OUTPUT`."""

import gzip
import re
import sqlite3
import sys
from functools import partial
from pathlib import Path

EVENT_TABLES = ["NVTX_EVENTS"] + [
    f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("RUNTIME", "KERNEL", "MEMCPY", "MEMSET", "SYNCHRONIZATION")
]
# Above any id in a fixture.
ID_STEP = 10_000


def repeat_export(export: bytes, times: int) -> bytes:
    """Repeats everything from the first range to the last, with new correlation ids."""
    database = sqlite3.connect(":memory:", isolation_level=None)
    database.deserialize(export)
    first, last = database.execute("SELECT min(start), max(end) FROM NVTX_EVENTS").fetchone()
    period = last - first + 1000
    steps = {"start": period, "end": period, "correlationId": ID_STEP}
    for table in EVENT_TABLES:
        names = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
        columns = ", ".join(f"[{name}] + :turn * {steps[name]}" if name in steps else name for name in names)
        database.execute(f"CREATE TEMP TABLE once AS SELECT * FROM {table} WHERE start BETWEEN {first} AND {last}")
        turns = ({"turn": turn} for turn in range(1, times))
        database.executemany(f"INSERT INTO {table} SELECT {columns} FROM once", turns)
        database.execute("DROP TABLE once")
    database.execute("UPDATE ANALYSIS_DETAILS SET duration = duration + ?", [times * period])
    return database.serialize()


def repeat_trace(trace: str, times: int) -> str:
    """Repeats the events as text, so that they stay laid out as PyTorch writes them."""
    start = trace.index("[", trace.index('"traceEvents"')) + 1
    end = trace.rindex("]")
    instants = [int(whole) for whole in re.findall(r'"ts": (\d+)', trace)]
    steps = {
        '"ts": ': max(instants) - min(instants) + 1,
        "ProfilerStep#": trace.count('"user_annotation", "name": "Pro'),
    }

    def shift(turn: int, number: re.Match[str]) -> str:
        return f"{number[1]}{int(number[2]) + turn * steps.get(number[1], ID_STEP)}"

    numbers = re.compile(r'("(?:ts|id|correlation|External id)": |ProfilerStep#)(\d+)')
    events = ",".join(numbers.sub(partial(shift, turn), trace[start:end]) for turn in range(times))
    return trace[:start] + events + trace[end:]


if __name__ == "__main__":
    data, times = gzip.decompress(Path(sys.argv[1]).read_bytes()), int(sys.argv[2])
    is_export = data.startswith(b"SQLite")
    Path(sys.argv[3]).write_bytes(
        repeat_export(data, times) if is_export else repeat_trace(data.decode(), times).encode()
    )
