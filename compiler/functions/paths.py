"""Functions that take file paths apart."""

from functools import partial

from sqlmr.compiler.algebra import logic
from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Scalar, text
from sqlmr.compiler.functions.conditionals import when
from sqlmr.compiler.functions.strings import TEXTS, words

_BOTH = text("both_slash")


def _part(name: str, result: t.Type, path: Scalar, separator: Scalar = _BOTH) -> Scalar:
    return Call(name, (path, logic.coalesce(separator, _BOTH)), result)


for _name, _result in (("parse_path", TEXTS), ("parse_dirname", t.VARCHAR), ("parse_dirpath", t.VARCHAR)):
    words.define(_name, "VARCHAR | VARCHAR, VARCHAR", partial(_part, _name, _result))
words.define("parse_filename", "VARCHAR | VARCHAR, VARCHAR", partial(_part, "parse_filename", t.VARCHAR))


@words("parse_filename", "VARCHAR, BOOLEAN | VARCHAR, BOOLEAN, VARCHAR")
def _filename(path: Scalar, trims: Scalar, separator: Scalar = _BOTH) -> Scalar:
    name = _part("parse_filename", t.VARCHAR, path, separator)
    return when(trims, Call("without_extension", (name,), t.VARCHAR), name)
