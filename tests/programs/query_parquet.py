"""Queries our Parquet tables: `query_parquet.py duckdb|spark FOLDER SQL...`.

Prints the rows of each query as one line of JSON.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Engine = Callable[[str], Any]


def duckdb_engine(tables: list[Path]) -> Engine:
    """Makes a DuckDB view of each table."""
    import duckdb

    database = duckdb.connect()
    for table in tables:
        database.read_parquet(f"{table}/*/*.parquet", hive_partitioning=True).create_view(table.name)
    return lambda query: database.sql(query).fetchall()


def spark_engine(tables: list[Path]) -> Engine:
    """Makes a view of each table in a Spark that runs in this process and listens on loopback only."""
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
    spark = builder.config("spark.sql.shuffle.partitions", "2").getOrCreate()
    for table in tables:
        spark.read.parquet(str(table)).createOrReplaceTempView(table.name)
    return lambda query: spark.sql(query).collect()


def main(engine: str, folder: str, queries: list[str]) -> None:
    """Runs each query."""
    run = {"duckdb": duckdb_engine, "spark": spark_engine}[engine](list(Path(folder).iterdir()))
    for query in queries:
        print(json.dumps(run(query)))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
