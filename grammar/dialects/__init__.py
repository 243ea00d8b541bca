"""The front end for other engines' SQL: sqlglot's parsers, made to keep what the user wrote.

Each node that they give is marked with its dialect, so a view, a macro or a default keeps its meaning wherever it is
used. A node without a mark is in our own dialect.
"""

from sqlglot import exp

OWN = "duckdb"
DIALECTS = (OWN, "postgres", "mysql", "sqlite", "hive", "spark", "trino", "bigquery", "snowflake")


def dialect_of(node: exp.Expr) -> str:
    dialect: str = node.meta_get("dialect", OWN)
    return dialect


def mark(tree: exp.Expr, dialect: str) -> exp.Expr:
    """Give each node that has no dialect yet that of its parent, and the root this one."""
    tree.meta.setdefault("dialect", dialect)
    for node in tree.walk():
        for child in node.iter_expressions():
            child.meta.setdefault("dialect", node.meta["dialect"])
    return tree
