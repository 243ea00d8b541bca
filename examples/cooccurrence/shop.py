"""Count in batch which products are viewed together, serve a product page from that, and fold in new views.

    python examples/cooccurrence/shop.py [--users 1000000] [--products 1000]

The views are made up, and the database is a temporary folder.
"""

import argparse
import os
import statistics
import tempfile
import time

import sqlmr

# Each user views ten products, of which a few are far more popular than the rest.
VIEWS = """SELECT i // 10 AS user_id, floor($products * pow(random(), 3))::INT AS product_id
    FROM range($first * 10, $last * 10) r(i)"""
PAIRS = """SELECT a.product_id, b.product_id AS related_id, count(*) AS together
    FROM views a JOIN views b ON a.user_id = b.user_id AND a.product_id <> b.product_id GROUP BY ALL"""


def product_page(con: sqlmr.Connection, product: int) -> tuple[str, bytes, list[tuple[str, int]]]:
    [(name, image)] = con.sql("SELECT name, image FROM products WHERE product_id = ?", [product]).fetchall()
    related = con.sql(
        """SELECT name, together
        FROM (SELECT * FROM pairs WHERE product_id = ? ORDER BY together DESC, related_id LIMIT 3) best
        JOIN products ON products.product_id = related_id ORDER BY together DESC, related_id""",
        [product],
    )
    return name, image, related.fetchall()


def timed(con: sqlmr.Connection, sql: str) -> tuple[float, list[tuple[object, ...]]]:
    started = time.perf_counter()
    rows = con.sql(sql).fetchall()
    return time.perf_counter() - started, rows


def run(con: sqlmr.Connection, users: int, products: int) -> None:
    con.create_function("photo", lambda product: os.urandom(1_000_000), [int], bytes)
    con.sql(
        """CREATE TABLE products AS
        SELECT i::INT AS product_id, 'Product ' || i AS name, photo(i) AS image FROM range(?) r(i)""",
        [products],
    )
    con.sql("CREATE INDEX product_by_id ON products (product_id)")
    con.sql(f"CREATE TABLE views AS {VIEWS}", {"products": products, "first": 0, "last": users})

    con.sql(f"CREATE MATERIALIZED VIEW pairs AS {PAIRS}")  # compute in batch
    con.sql("CREATE INDEX pairs_by_product ON pairs (product_id)")  # look up in milliseconds

    seconds = []
    for product in range(0, products, max(1, products // 50)):
        started = time.perf_counter()
        name, image, related = product_page(con, product)
        seconds.append(time.perf_counter() - started)
    print(f"{name}, with an image of {len(image):,} bytes, is viewed with: {related}")
    print(
        f"A page takes {statistics.median(seconds) * 1000:.0f} ms (median), and {max(seconds) * 1000:.0f} ms at worst."
    )

    con.sql(f"INSERT INTO views {VIEWS}", {"products": products, "first": users, "last": users + users // 100})
    refreshing, [(_, method, reason)] = timed(con, "REFRESH MATERIALIZED VIEW pairs")  # keep it fresh
    recomputing, _ = timed(con, f"CREATE TABLE again AS {PAIRS}")
    [(different,)] = con.sql(
        "SELECT count(*) FROM ((FROM pairs EXCEPT FROM again) UNION (FROM again EXCEPT FROM pairs))"
    ).fetchall()
    print(f"The refresh was {method} ({reason}), and took {refreshing:.2f} s with its index.")
    print(
        f"Recomputing takes {recomputing:.2f} s, {recomputing / refreshing:.1f} times as long. {different} rows differ."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=1_000_000)
    parser.add_argument("--products", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sqlmr.connect(folder) as connection:
        run(connection, options.users, options.products)
