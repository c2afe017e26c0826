"""Runs statements on an in-memory DuckDB for tidewell-bench.

Each line of input is a statement as a JSON string. Each line of output is a JSON
object: {"Ok": {"seconds": ..., "rows": [...]}}, or {"Err": message}.
"""

import json
import sys
import time

try:
    import duckdb
except ImportError:
    sys.exit(f"{sys.executable} has no duckdb module")


def run(connection: duckdb.DuckDBPyConnection, sql: str) -> dict[str, object]:
    try:
        start = time.perf_counter()
        rows = connection.execute(sql).fetchall()
        seconds = time.perf_counter() - start
    except duckdb.Error as error:
        return {"Err": str(error)}
    texts = [[str(value) for value in row] for row in rows]
    return {"Ok": {"seconds": seconds, "rows": texts}}


def main() -> None:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    # It would draw on the standard output.
    connection.execute("SET enable_progress_bar = false")
    for line in sys.stdin:
        print(json.dumps(run(connection, json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
