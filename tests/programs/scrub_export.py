"""Makes a Nsight Systems export fit to be a fixture: `scrub_export.py EXPORT OUTPUT.gz`.

An export holds the environment, paths, and every process and thread of the machine. This keeps
the events, the rank, and the names of the threads that have events.
"""

import gzip
import sqlite3
import sys
from pathlib import Path

TRACED = "SELECT globalTid >> 24 FROM NVTX_EVENTS"
EDITS = {
    "ANALYSIS_FILE": "DELETE FROM {}",
    "DIAGNOSTIC_EVENT": "DELETE FROM {} WHERE text LIKE '%/%'",
    "EXPORT_META_DATA": "DELETE FROM {} WHERE value LIKE '%/%' OR name = 'EXPORT_USER'",
    "META_DATA_CAPTURE": "DELETE FROM {} WHERE name != 'PROCESS_0:COMMAND'",
    "META_DATA_EXPORT": "DELETE FROM {} WHERE value LIKE '%/%' OR name = 'EXPORT_USER'",
    "PROCESSES": f"DELETE FROM {{}} WHERE globalPid >> 24 NOT IN ({TRACED})",
    "ProcessStreams": "DELETE FROM {}",
    "TARGET_INFO_GPU": "UPDATE {} SET uuid = '01234567-89ab-cdef-0123-456789abcdef', busLocation = ''",
    "ThreadNames": f"DELETE FROM {{}} WHERE globalTid >> 24 NOT IN ({TRACED})",
}
STRING_COLUMNS = {
    "nameId",
    "fieldNameId",
    "textId",
    "jsonTextId",
    "demangledName",
    "shortName",
    "mangledName",
}


def main(export: str, output: str) -> None:
    """Edits a copy in memory, and compresses it."""
    database = sqlite3.connect(":memory:", isolation_level=None)
    sqlite3.connect(export).backup(database)
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    for table in EDITS.keys() & tables:
        database.execute(EDITS[table].format(table))

    (environment,) = database.execute(
        "SELECT value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'DeviceEnvironment'"
    ).fetchone()
    rank = ";".join(pair for pair in environment.split(";") if pair.startswith("RANK="))
    database.execute("DELETE FROM TARGET_INFO_SYSTEM_ENV WHERE name NOT IN ('DeviceEnvironment', 'Hostname')")
    database.execute("UPDATE TARGET_INFO_SYSTEM_ENV SET value = iif(name = 'Hostname', 'node', ?)", [rank])

    uses = " UNION ".join(
        f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"
        for table in tables
        for _, column, *_ in database.execute(f"PRAGMA table_info({table})")
        if column in STRING_COLUMNS
    )
    database.execute(f"DELETE FROM StringIds WHERE id NOT IN ({uses})")
    database.execute("VACUUM")
    Path(output).write_bytes(gzip.compress(database.serialize(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
