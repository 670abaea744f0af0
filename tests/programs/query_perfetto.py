"""Queries a trace with Perfetto's trace processor: `query_perfetto.py UI_FOLDER TRACE SQL...`.

Prints the rows of each query as one line of JSON. Fails if the trace has a field that Perfetto's
published schema lacks.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from google.protobuf.message_factory import GetMessageClass
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from perfetto.trace_processor.platform import PlatformDelegate
from perfetto.trace_processor.protos import ProtoFactory

POOL = ProtoFactory(PlatformDelegate()).descriptor_pool
QueryResult, TraceProcessorRpc, TraceProcessorRpcStream = (
    GetMessageClass(POOL.FindMessageTypeByName(f"perfetto.protos.{name}"))
    for name in ("QueryResult", "TraceProcessorRpc", "TraceProcessorRpcStream")
)


def check_schema(data: bytes) -> None:
    """Parses the trace, and insists that every field of it is known."""
    trace = Trace.FromString(data)
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    if trace.ByteSize() != size:
        sys.exit("the trace has fields that are not in Perfetto's schema")


def cells(batch: Any) -> list[object]:
    """Lists the values of a batch, which keeps those of each type together."""
    kinds = QueryResult.CellsBatch
    sources = {
        kinds.CELL_VARINT: iter(batch.varint_cells),
        kinds.CELL_FLOAT64: iter(batch.float64_cells),
        kinds.CELL_STRING: iter(batch.string_cells.split("\0")),
    }
    return [next(sources[kind]) if kind in sources else None for kind in batch.cells]


def main(folder: str, trace: str, queries: list[str]) -> None:
    """Sends the trace and the queries in one go, and sorts out the replies."""
    data = Path(trace).read_bytes()
    check_schema(data)
    requests = TraceProcessorRpcStream()
    requests.msg.add(request=TraceProcessorRpc.TPM_APPEND_TRACE_DATA, append_trace_data=data)
    requests.msg.add(request=TraceProcessorRpc.TPM_FINALIZE_TRACE_DATA)
    for query in queries:
        requests.msg.add(request=TraceProcessorRpc.TPM_QUERY_STREAMING).query_args.sql_query = query
    engine = ["node", str(Path(__file__).parent.parent / "web/trace_processor.cjs"), folder]
    replies = subprocess.run(engine, input=requests.SerializeToString(), stdout=subprocess.PIPE, check=True)

    values: list[object] = []
    for reply in TraceProcessorRpcStream.FromString(replies.stdout).msg:
        if error := reply.fatal_error or reply.append_result.error or reply.query_result.error:
            sys.exit(error)
        width = len(reply.query_result.column_names)
        for batch in reply.query_result.batch:
            values += cells(batch)
            if batch.is_last_batch:
                print(json.dumps([values[at : at + width] for at in range(0, len(values), width)]))
                values = []


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
