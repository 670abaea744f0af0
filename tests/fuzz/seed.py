"""Fills `tests/fuzz/corpus` with small inputs cut from the tests' real recordings."""

import gzip
import json
import re
import sqlite3
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UNREAD = re.compile("ENUM_|CUDA_GRAPH|.*_CONTEXT_INFO|NVTX_PAYLOAD|ANALYSIS_FILE|ProcessStreams")


def keep(target: str, name: str, data: bytes) -> None:
    """Adds one input to a target's corpus."""
    folder = ROOT / "tests/fuzz/corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data)


def shrink(export: bytes) -> bytes:
    """Drops what is never read and the schema's comments, so that most mutations hit something."""
    large, small = sqlite3.connect(":memory:"), sqlite3.connect(":memory:", isolation_level=None)
    large.deserialize(export)
    small.execute("PRAGMA page_size = 512")
    for table, sql in large.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
        if not UNREAD.match(table):
            small.execute(" ".join(re.sub("--.*|NOT NULL", "", sql).split()))
            for row in large.execute(f"SELECT * FROM {table} LIMIT 60"):
                small.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
    return small.serialize()


def main() -> None:
    """Seeds the targets that read whole files."""
    for path in ROOT.glob("tests/data/nsys/*.sqlite.gz"):
        keep("nsys", path.stem, shrink(gzip.decompress(path.read_bytes())))

    trace = json.loads(gzip.decompress((ROOT / "tests/data/pytorch/training.json.gz").read_bytes()))
    events = sorted(trace["traceEvents"], key=lambda event: event["ts"])
    for first in range(0, len(events), 30):
        keep("pytorch", str(first), json.dumps({**trace, "traceEvents": events[first : first + 30]}).encode())
    other = [{"ph": phase, "name": "n", "ts": time, "args": {"v": 1}} for time, phase in enumerate("BBCiE")]
    other.append({"ph": "X", "cat": "overhead", "name": "Lazy Function Loading", "pid": -1, "ts": 1, "dur": 1})
    keep("pytorch", "other", json.dumps(other).encode())
    keep("pytorch", "gzipped", gzip.compress(json.dumps(other).encode()))

    for folder in ("examples/data", "internal/trace/tests", "tests/data"):
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and (data := path.read_bytes()).startswith(b"\x89NVTXKIT"):
                keep("capture", f"{path.parent.name}-{path.name}", data)


if __name__ == "__main__":
    main()
