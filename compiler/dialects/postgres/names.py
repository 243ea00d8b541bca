"""The names that PostgreSQL gives to select items without an alias."""

from sqlglot import exp

_FUNCTIONS = {
    "trim": "btrim",
    "trim both": "btrim",
    "trim leading": "ltrim",
    "trim trailing": "rtrim",
    "at time zone": "timezone",
}
_TYPES = {
    "INT": "int4",
    "INTEGER": "int4",
    "BIGINT": "int8",
    "SMALLINT": "int2",
    "BOOLEAN": "bool",
    "REAL": "float4",
    "FLOAT": "float8",
    "DOUBLE PRECISION": "float8",
    "DECIMAL": "numeric",
    "CHARACTER VARYING": "varchar",
    "CHAR": "bpchar",
    "TIMESTAMP WITH TIME ZONE": "timestamptz",
    "TIMESTAMP WITHOUT TIME ZONE": "timestamp",
}


def name_of(node: exp.Expr) -> str:
    return _own_name(node) or _weak_name(node)


def _own_name(node: exp.Expr) -> str | None:
    """That of a column or a function, which a cast around it keeps."""
    match node:
        case exp.Column() | exp.Alias() | exp.Dot():
            return node.alias_or_name
        case exp.Anonymous() if node.name in ("[]", "[:]"):
            return _own_name(node.expressions[0])
        case exp.Anonymous() if node.name not in ("like", "ilike", "rlike"):
            return _FUNCTIONS.get(node.name) or (node.name if node.name.isidentifier() else None)
        case exp.Paren() | exp.Cast() | exp.Window() | exp.Collate():
            return _own_name(node.this)
        case exp.Case():
            return _own_name(node.args["default"]) if node.args.get("default") else None
        case exp.Subquery():
            return name_of(node.this.selects[0])
        case exp.Exists() | exp.Array() | exp.Tuple():
            return "row" if isinstance(node, exp.Tuple) else node.key
    return None


def _weak_name(node: exp.Expr) -> str:
    match node:
        case exp.Paren():
            return _weak_name(node.this)
        case exp.Cast():
            kind = node.to.expressions[0] if node.to.this == exp.DType.ARRAY else node.to
            written = str(kind.meta.get("written", "INTERVAL"))
            return _TYPES.get(written, written.lower())
    return node.key if isinstance(node, exp.Case | exp.Interval) else "?column?"
