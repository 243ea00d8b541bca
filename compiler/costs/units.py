"""The units in which work is counted. A name's first part is the activity that explain lists it under."""

from enum import StrEnum


class Unit(StrEnum):
    FILE = "scan.file"
    CHUNK = "scan.chunk"  # one column of one row group
    FILE_BYTE = "scan.file_byte"  # as it lies in the file, compressed
    UNPACKED_BYTE = "scan.unpacked_byte"  # what decompressing adds
    NUMBER_READ = "scan.number"
    DECIMAL_READ = "scan.decimal"
    TEXT_READ = "scan.text"
    NESTED_READ = "scan.nested_byte"
    CSV_BYTE = "scan.csv_byte"
    JSON_BYTE = "scan.json_byte"
    PARSED_FIELD = "scan.parsed_field"
    TYPED_BYTE = "scan.typed_byte"  # the first query on a text file finds its types
    DISK_READ = "scan.disk_byte"
    DOWNLOAD = "scan.download_byte"

    SIMPLE = "expression.simple"
    CHECKED = "expression.checked"
    DIVISION = "expression.division"
    DECIMAL = "expression.decimal"
    DECIMAL_PRODUCT = "expression.decimal_product"
    MATH = "expression.math"
    BRANCH = "expression.branch"
    TEXT_BRANCH = "expression.text_branch"
    SET_LOOKUP = "expression.set_lookup"
    DATE_PART = "expression.date_part"
    DATE_ARITHMETIC = "expression.date_arithmetic"
    TIME_ZONE = "expression.time_zone"
    FORMAT = "expression.format"
    PARSE_TIME = "expression.parse_time"
    TO_TEXT = "expression.to_text"
    FROM_TEXT = "expression.from_text"
    TEXT_COMPARISON = "expression.text_comparison"
    TEXT_SLICE = "expression.text_slice"
    SEARCH_BYTE = "expression.search_byte"
    COPY_BYTE = "expression.copy_byte"
    EDIT_BYTE = "expression.edit_byte"
    TRANSLATE_BYTE = "expression.translate_byte"
    SPLIT_BYTE = "expression.split_byte"
    REGEX_MATCH_BYTE = "expression.regex_match_byte"
    REGEX_EXTRACT_BYTE = "expression.regex_extract_byte"
    REGEX_REPLACE_BYTE = "expression.regex_replace_byte"
    PATTERN_BY_ROW = "expression.pattern_by_row"  # a pattern that comes from a column
    DIGEST = "expression.digest"
    DISTANCE_BYTE = "expression.distance_byte"
    JSON_TEXT_BYTE = "expression.json_byte"
    LIST_ITEM = "expression.list_item"
    LIST_SET_ITEM = "expression.list_set_item"  # sorted, or hashed
    PYTHON_CALL = "expression.python_call"
    OTHER_CALL = "expression.other"
    FILTERED_BYTE = "expression.filtered_byte"
    UNNESTED_BYTE = "expression.unnested_byte"

    BUILD_ROW = "join.build_row"
    BUILD_BYTE = "join.build_byte"
    PROBE_ROW = "join.probe_row"
    JOIN_KEY_BYTE = "join.key_byte"  # of a key that is no single number
    JOIN_MISS = "join.cache_miss"
    PAIR_BYTE = "join.pair_byte"
    FAR_PAIR_BYTE = "join.far_pair_byte"  # fetched from a table that outgrows the cache
    CROSS_BYTE = "join.cross_byte"
    MERGE_ROW = "join.merge_row"
    SEARCH_STEP = "join.search_step"
    ASOF_STEP = "join.asof_step"
    KEY_FILTER_ROW = "join.key_filter_row"  # tested against the other side's keys as it is scanned
    BLOOM_ROW = "join.bloom_row"

    GROUP_ROW = "aggregate.row"
    GROUP_KEY_BYTE = "aggregate.key_byte"
    COLD_ROW = "aggregate.cold_row"  # its group is not among the few that are kept at hand
    COLD_BYTE = "aggregate.cold_byte"
    GROUP_MISS = "aggregate.cache_miss"
    GROUP_BYTE = "aggregate.group_byte"
    TOTAL = "aggregate.total"  # with no keys
    ACCUMULATE = "aggregate.accumulate"
    WIDE_SUM = "aggregate.wide_sum"
    TEXT_EXTREME = "aggregate.text_extreme"
    MOMENT = "aggregate.moment"
    COLLECT = "aggregate.collect"
    ORDERED_COLLECT = "aggregate.ordered_collect"
    QUANTILE = "aggregate.quantile"
    SKETCH = "aggregate.sketch"
    PICK = "aggregate.pick"  # the first or last row in some order

    SORT_STEP = "sort.step"  # n log n of them
    TEXT_SORT_STEP = "sort.text_step"
    SORT_KEY = "sort.key"
    SORTED_BYTE = "sort.byte"
    TOP_ROW = "sort.top_row"
    GROUP_LIMIT_ROW = "sort.group_limit_row"

    RANK = "window.rank"
    RUNNING = "window.running"
    SLIDING = "window.sliding"
    HOLISTIC = "window.holistic"

    KEPT_BYTE = "shuffle.kept_byte"
    PARTITIONED_ROW = "shuffle.row"
    PARTITIONED_BYTE = "shuffle.byte"
    RANGED_ROW = "shuffle.ranged_row"
    SPILLED_BYTE = "shuffle.spilled_byte"
    DISK_SPILL = "shuffle.disk_byte"
    SENT_BYTE = "network.sent_byte"  # encoded, encrypted and decoded
    WIRE_BYTE = "network.wire_byte"
    ANSWER_BYTE = "output.answer_byte"
    WRITTEN_BYTE = "output.written_byte"

    QUERY = "overhead.query"
    PLANNED_TERM = "overhead.planned_term"
    TASK_TERM = "overhead.task_term"  # each task makes a pipeline of its operators and expressions
    SMALL_ROUND_TERM = "overhead.small_round_term"  # a recursion's round of a few rows
    STAGE = "overhead.stage"
    TASK = "overhead.task"
    REMOTE_STAGE = "overhead.remote_stage"
    REMOTE_TASK = "overhead.remote_task"

    @property
    def activity(self) -> str:
        return self.partition(".")[0]


# So many of each of some units. A unit may be listed more than once.
Work = list[tuple[Unit, float]]

# The rates of these are the hardware profile's bandwidths. Each worker has a disk and a link of its own.
OF_DISK = frozenset({Unit.DISK_READ, Unit.DISK_SPILL})
OF_NETWORK = frozenset({Unit.DOWNLOAD, Unit.WIRE_BYTE})
# The client and the scheduler do these one after another.
SERIAL = frozenset({Unit.QUERY, Unit.PLANNED_TERM, Unit.STAGE, Unit.TASK, Unit.REMOTE_STAGE, Unit.REMOTE_TASK})
# A task does these in Python, on one core. It spreads all other units over its cores.
ON_ONE_CORE = frozenset({Unit.FILE, Unit.PYTHON_CALL, Unit.TASK_TERM, Unit.SMALL_ROUND_TERM})
FITTED = tuple(unit for unit in Unit if unit not in OF_DISK | OF_NETWORK)


def times(work: Work, factor: float) -> Work:
    return [(unit, count * factor) for unit, count in work]
