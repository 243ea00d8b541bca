"""Shows a query's algebra, stages and cost."""

FORMATS = ("text", "json", "dot", "svg")
