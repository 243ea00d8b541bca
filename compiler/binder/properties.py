"""Binds Spark's and Hive's SET. A name is one of our settings, one of their properties, or else a variable."""

import dataclasses
import re

from sqlglot import exp

from sqlmr.compiler.algebra.scalars import text
from sqlmr.compiler.binder.context import Context
from sqlmr.compiler.settings import Settings
from sqlmr.compiler.statements import Configure, SetVariable, Statement
from sqlmr.errors import UnsupportedError

_AS_SETTINGS = {
    **dict.fromkeys(("spark.sql.session.timezone", "hive.local.time.zone"), "timezone"),
    **dict.fromkeys(("spark.sql.shuffle.partitions", "mapreduce.job.reduces", "mapred.reduce.tasks"), "reducers"),
    "spark.sql.autobroadcastjointhreshold": "broadcast_bytes",
    "spark.sql.adaptive.enabled": "adaptive",
    "spark.sql.sources.partitionoverwritemode": "partition_overwrite_mode",
}
# These change how fast those engines run, what they allow, or what they print, and never an answer.
_TUNING = re.compile(
    r"spark\.(app|default|driver|executor|dynamicallocation|memory|shuffle|speculation|serializer|yarn|databricks\.delta\.optimize)"
    r"|spark\.sql\.(adaptive|cbo|codegen|files\.(max|min|open)|optimizer|broadcasttimeout|crossjoin|join|inmemory|statistics)"
    r"|hive\.(auto\.convert|cbo|cli|compute|enforce|exec\.(dynamic|max|parallel|reducers|mode)|execution|fetch|groupby\.skewindata)"
    r"|hive\.(map\.aggr|mapjoin|mapred\.mode|merge|optimize|stats|strict|support\.concurrency|tez|txn|vectorized)"
    r"|(mapred|mapreduce|tez|yarn)\.(?!output)"
)
_PROPERTIES = ("spark.", "hive.", "mapred.", "mapreduce.", "parquet.", "orc.", "fs.", "dfs.")


def is_setting(name: str) -> bool:
    return name in [field.name for field in dataclasses.fields(Settings)]


def unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"""(['"]).*\1""", value) else value


def bind_set_property(node: exp.Expr, context: Context) -> Statement:
    name, value = node.name, node.expression.name
    bare = unquoted(value)
    if setting := _AS_SETTINGS.get(name):
        return Configure(context.settings.set(setting, "0" if bare == "-1" else bare))
    if name == "spark.sql.ansi.enabled":
        if (bare.lower() == "true") != (context.dialect.name == "spark"):
            raise UnsupportedError(
                "The spark dialect is in ANSI mode, and the hive dialect is not. Choose by the dialect."
            )
        return None
    if _TUNING.match(name):
        return None
    if name.startswith(_PROPERTIES):
        raise UnsupportedError(f"The property {name} is not supported.")
    return SetVariable(name, text(value))
