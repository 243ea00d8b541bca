"""The table functions `histogram_values` and `histogram`, which are built-in table macros."""

_PARAMETERS = "(source, col_name, bin_count := 10, technique := 'auto') AS TABLE"


def _counts_values(value: str) -> str:
    """Whether each bin is one common value, and not a range. It is a constant, so only one kind is ever computed."""
    has_ranges = " OR ".join(f"can_cast_implicitly({value}, NULL::{kind})" for kind in ("DOUBLE", "TIMESTAMP"))
    return f"(technique = 'sample' OR (technique = 'auto' AND NOT ({has_ranges})))"


_COUNTED = f"""
    WITH histogram_rows AS (SELECT col_name AS v FROM query_table(source)),
    histogram_bins AS (
        SELECT CASE
            WHEN {_counts_values("v")} THEN approx_top_k(v, bin_count)
            WHEN technique = 'equi-height' THEN quantile(v, [n / bin_count FOR n IN range(1, bin_count + 1)])
            WHEN technique IN ('equi-width', 'equi-width-nice', 'auto')
                THEN equi_width_bins(min(v), max(v), bin_count, technique <> 'equi-width')
            ELSE error('The technique is auto, sample, equi-height, equi-width or equi-width-nice, not ' || technique)
        END AS edges
        FROM histogram_rows
    ),
    histogram_counts AS (
        SELECT if({_counts_values("v")}, histogram_exact(v, edges), histogram(v, edges)) AS counts
        FROM histogram_rows, histogram_bins
    )"""

TABLE_MACROS = {
    "histogram_values": f"""{_PARAMETERS} {_COUNTED}
        SELECT unnest(map_keys(counts)) AS bin, unnest(map_values(counts)) AS count FROM histogram_counts""",
    "histogram": f"""{_PARAMETERS} {_COUNTED}
        SELECT
            unnest([
                CASE
                    WHEN is_histogram_other_bin(edge) THEN '(other values)'
                    WHEN {_counts_values("edge")} THEN edge::VARCHAR
                    ELSE concat(edges[n - 1]::VARCHAR || ' < ', 'x <= ', edge::VARCHAR)
                END
                FOR edge, n IN edges
            ]) AS bin,
            unnest(sizes) AS count,
            unnest([bar(size, 0, greatest_size) FOR size IN sizes]) AS bar
        FROM (
            SELECT map_keys(counts) AS edges, map_values(counts) AS sizes, list_max(sizes) AS greatest_size
            FROM histogram_counts
        )""",
}
