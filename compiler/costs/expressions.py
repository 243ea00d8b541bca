"""The work of expressions, for one row. Kernels that take about as long as each other share a unit."""

from collections.abc import Iterable

from sqlmr.compiler.algebra import types as t
from sqlmr.compiler.algebra.scalars import (
    AggregateCall,
    ApproximateCall,
    Call,
    Column,
    Lambda,
    Literal,
    Scalar,
    Term,
    WindowCall,
)
from sqlmr.compiler.costs.units import Unit, Work, times
from sqlmr.compiler.functions.aggregates import combines
from sqlmr.compiler.functions.user import UserAggregate, UserCall
from sqlmr.compiler.functions.windows import FRAMED, RANKS

_VIEW_BYTES = 16  # a text value takes so many, and its characters too if they are more than fit there
_WORD_BYTES = 7


def _by_name(families: dict[Unit, str]) -> dict[str, Unit]:
    return {name: unit for unit, names in families.items() for name in names.split()}


_PER_CALL = _by_name(
    {
        Unit.SIMPLE: """and or not is_null & | xor ~ << >> negate abs sign isnan isinf isfinite unscaled reinterpret
            finite retype struct field strlen task_number try collate error violation only_row epoch_us interval
            interval_part add_days subtract_days days_between is_infinite_moment checked""",
        Unit.DIVISION: "// % floor_div fmod round_integer floor ceil trunc sqrt epoch epoch_ms to_interval hash random",
        Unit.MATH: """cbrt exp ln log2 log10 pow sin cos tan cot sinh cosh tanh asin acos atan atan2 asinh acosh atanh
            round round_even gamma lgamma sketch_cell""",
        Unit.DATE_PART: """millennium century decade year quarter month day era week dayofweek isodow dayofyear isoyear
            yearweek hour minute second millisecond microsecond nanosecond date_part dayname monthname""",
        Unit.DATE_ARITHMETIC: """add_interval subtract_interval add_intervals subtract_intervals multiply_interval
            time_between date_trunc time_bucket date_diff date_sub last_day make_date make_time make_timestamp
            from_epoch to_timestamp at_time normalized_interval add_to_time subtract_from_time""",
        Unit.TIME_ZONE: "from_utc to_utc time_bucket_in_zone make_timestamptz timezone time_in_zone",
        Unit.FORMAT: "strftime formatted format_number format_float java_format java_format_number spark_to_char",
        Unit.PARSE_TIME: "strptime try_strptime java_read_time spark_read_time",
        Unit.TEXT_COMPARISON: "starts_with ends_with ascii",
        Unit.TEXT_SLICE: "left right substring trim ltrim rtrim list_extract",
        Unit.DIGEST: "md5 sha1 sha256 sha2",
    }
)
_PER_BYTE = _by_name(
    {
        Unit.SEARCH_BYTE: "contains position length like",
        Unit.COPY_BYTE: "lower upper || concat_ws repeat hex base64 encode decode",
        Unit.EDIT_BYTE: "replace reverse nth_part lpad rpad strip_accents nfc_normalize url_encode url_decode",
        Unit.TRANSLATE_BYTE: "translate",
        Unit.SPLIT_BYTE: "string_split",
        Unit.REGEX_MATCH_BYTE: "regexp_matches regexp_full_match ilike glob java_matches",
        Unit.REGEX_EXTRACT_BYTE: "regexp_extract regexp_extract_groups java_extract java_position url_part",
        Unit.REGEX_REPLACE_BYTE: """regexp_replace regexp_extract_all regexp_extract_all_groups regexp_split_to_array
            java_replace java_split java_extract_all""",
        Unit.DISTANCE_BYTE: "levenshtein damerau_levenshtein jaro_similarity jaro_winkler_similarity jaccard",
    }
)
_COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">=", "same"})
_TAKE_PATTERNS = ("like", "ilike", "glob", "replace", "regexp", "java_")
_ON_SETS = frozenset({"list_unique", "list_count_distinct", "list_sort", "list_distinct"})


class Expressions:
    """`widths` has the mean bytes of the columns for which more is known than their type."""

    def __init__(self) -> None:
        self.widths: dict[Scalar, float] = {}

    def width(self, value: Scalar) -> float:
        if not value.type.varies_in_width:
            return value.type.width
        if value not in self.widths:
            self.widths[value] = self._width(value)
        return self.widths[value]

    def work(self, values: Iterable[Term]) -> Work:
        """A part that they have in common is computed once."""
        work: Work = []
        pending, seen = list(values), set()
        while pending:
            if isinstance(term := pending.pop(), Column | Literal | Lambda) or term in seen:
                continue
            seen.add(term)
            pending += term.terms()
            work += self._call(term) if isinstance(term, Call) else []
        return work

    def _width(self, value: Scalar) -> float:
        match value:
            case Literal(str(text)):
                return _VIEW_BYTES + len(text)
            case Call("left" | "right", (source, Literal(int(most)))) | Call(
                "substring", (source, _, Literal(int(most)))
            ) if most >= 0:
                return min(self.width(source), _VIEW_BYTES + most)
            case Call("||" | "concat_ws" | "list_value" | "struct", args):
                return sum(map(self.width, args))
            case Call("string_split" | "regexp_split_to_array" | "regexp_extract_all" | "java_split", (text, *_)):
                return max(self.width(text) - _VIEW_BYTES, _WORD_BYTES) / _WORD_BYTES * value.type.element.width
            case Call(_, (source, *_)) if source.type.is_sequence and value.type.is_sequence:
                return self._items(source) * value.type.element.width
            case Call(_, args) if alike := [arg for arg in args if arg.type == value.type and arg.columns]:
                return max(map(self.width, alike))
        return value.type.width

    def _items(self, value: Scalar) -> float:
        return self.width(value) / value.type.element.width if value.type.is_sequence else 1.0

    def _call(self, call: Call) -> Work:
        name, args = call.name, call.args
        if isinstance(call, UserCall):
            return [(Unit.PYTHON_CALL, 1)]
        if name in _PER_CALL:
            return [(_PER_CALL[name], max(len(args) - 1, 1) if name in ("and", "or") else 1)]
        if name in _PER_BYTE:
            size = self.width(call if _PER_BYTE[name] == Unit.COPY_BYTE else args[0])
            by_row = name.startswith(_TAKE_PATTERNS) and bool(args[1].columns)
            return [(_PER_BYTE[name], size), (Unit.PATTERN_BY_ROW, by_row)]
        if name in _COMPARISONS:
            return [(Unit.TEXT_COMPARISON if args[0].type.varies_in_width else Unit.SIMPLE, 1)]
        match name:
            case "+" | "-" | "*" | "/":
                return [(_arithmetic(call), 1)]
            case "case" | "coalesce" | "greatest" | "least":
                branches = len(args) // 2 if name == "case" else len(args) - 1
                return [(Unit.TEXT_BRANCH if call.type.varies_in_width else Unit.BRANCH, branches)]
            case "in":
                return [(Unit.SET_LOOKUP, 1), (Unit.TEXT_COMPARISON, args[0].type.varies_in_width)]
            case "cast" | "try_cast":
                return [(_cast(args[0].type, call.type), self._items(args[0]))]
        if "json" in name:
            return [(Unit.JSON_TEXT_BYTE, max(map(self.width, (call, *args))))]
        return self._on_lists(call)

    def _on_lists(self, call: Call) -> Work:
        lists = [value for value in (*call.args, call) if value.type.is_sequence and not isinstance(value, Lambda)]
        if not lists:
            return [(Unit.OTHER_CALL, 1)]
        each = self.work(arg.body for arg in call.args if isinstance(arg, Lambda))
        unit = Unit.LIST_SET_ITEM if call.name in _ON_SETS else Unit.LIST_ITEM
        return times([(unit, 1), *each], self._items(lists[0]))


def _arithmetic(call: Call) -> Unit:
    if call.type.is_decimal or call.type == t.HUGEINT:
        return Unit.DECIMAL if call.name in ("+", "-") else Unit.DECIMAL_PRODUCT
    return Unit.CHECKED if call.own_effect else Unit.SIMPLE


def _cast(source: t.Type, target: t.Type) -> Unit:
    if source.is_sequence and target.is_sequence:
        return _cast(source.element, target.element)
    if source.varies_in_width != target.varies_in_width:
        if target.varies_in_width:
            return Unit.FORMAT if source.is_temporal else Unit.TO_TEXT
        return Unit.PARSE_TIME if target.is_temporal else Unit.FROM_TEXT
    if source.is_decimal or target.is_decimal:
        return Unit.DECIMAL
    return Unit.DIVISION if source.is_temporal or (source.is_float and target.is_integer) else Unit.SIMPLE


def aggregate_unit(call: AggregateCall, *, has_keys: bool) -> Unit:
    """The work of adding one row to an aggregate."""
    name = call.name
    if isinstance(call, UserAggregate):
        return Unit.PYTHON_CALL
    if isinstance(call, ApproximateCall) or name.startswith("sketch"):
        return Unit.SKETCH
    if "quantile" in name:
        return Unit.QUANTILE
    if "moment" in name:
        return Unit.MOMENT
    if name in ("first", "last") and call.order:
        return Unit.PICK
    if not combines(call) or call.type.children:
        return Unit.ORDERED_COLLECT if call.order or name == "mode" else Unit.COLLECT
    if call.type.varies_in_width:
        return Unit.TEXT_EXTREME
    if not has_keys:
        return Unit.TOTAL
    return Unit.WIDE_SUM if name == "sum" and call.type.is_exact else Unit.ACCUMULATE


def window_unit(call: WindowCall) -> Unit:
    """The work of a window function for one row of sorted partitions."""
    if call.name in (*RANKS, *FRAMED, "lag", "lead", "fill"):
        return Unit.RANK
    if not combines(call.aggregate):
        return Unit.HOLISTIC
    return Unit.RUNNING if call.frame.is_running or call.frame.is_whole else Unit.SLIDING
