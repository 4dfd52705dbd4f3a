"""DuckDB's side of the benchmark. Prints seconds to encode, seconds to extract, the sum extracted and Parquet bytes."""

import sys
import time
from pathlib import Path

import duckdb


def best_seconds(connection: duckdb.DuckDBPyConnection, query: str, runs: int) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        connection.execute(query).fetchall()
        return time.perf_counter() - start

    return min(seconds() for _ in range(runs))


def main(ndjson: Path) -> None:
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("CREATE TABLE lines AS SELECT json FROM read_ndjson_objects(?)", [str(ndjson)])
    encode = best_seconds(
        connection, "CREATE OR REPLACE TABLE events AS SELECT json::VARIANT AS v FROM lines", 1
    )
    query = "SELECT sum(v.actor.id::BIGINT) FROM events"
    extract = best_seconds(connection, query, 3)
    parquet = ndjson.with_suffix(".parquet")
    connection.table("events").write_parquet(str(parquet), compression="zstd")
    print(encode, extract, connection.execute(query).fetchall()[0][0], parquet.stat().st_size)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
