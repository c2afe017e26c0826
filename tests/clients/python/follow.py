import sys

import psycopg


def follow(url: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        # execute() would wait for the last row, and stream() does not.
        for _time, diff, item, total in connection.cursor().stream("SUBSCRIBE totals"):
            print(diff, item, total, flush=True)


follow(sys.argv[1])
