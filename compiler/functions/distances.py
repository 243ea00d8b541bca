"""How alike two texts are."""

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import Call, Scalar, double
from sqlmr.compiler.functions.conditionals import unless_null, when
from sqlmr.compiler.functions.strings import words
from sqlmr.compiler.functions.table import Build, call

_TWO = "VARCHAR, VARCHAR"


def _with_cutoff(name: str) -> Build:
    def build(left: Scalar, right: Scalar, cutoff: Scalar | None = None) -> Scalar:
        score = Call(name, (left, right), t.DOUBLE)
        return unless_null([cutoff], when(call("<", score, cutoff), double(0.0), score)) if cutoff else score

    return build


words.kernel("levenshtein editdist3", _TWO, t.BIGINT)
words.kernel("damerau_levenshtein", _TWO, t.BIGINT)
words.kernel("hamming mismatches", _TWO, t.BIGINT, fails=True)
words.kernel("jaccard", _TWO, t.DOUBLE, fails=True)
for _name in ("jaro_similarity", "jaro_winkler_similarity"):
    words.define(_name, f"{_TWO} | {_TWO}, DOUBLE", _with_cutoff(_name))
