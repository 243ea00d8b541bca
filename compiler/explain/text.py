"""A report as text."""

from sqlmr.compiler.explain.report import Report


def as_text(report: Report) -> str:
    return "\n\n".join(_stage(report, stage) for stage in report["stages"])


def amount(number: float, units: tuple[str, ...] = ("", "k", "M", "G", "T", "P", "E")) -> str:
    """To three digits."""
    power = 0
    while number >= 999.5 and power < len(units) - 1:
        number, power = number / 1000, power + 1
    return f"{number:.3g}{units[power]}"


def size(number: float) -> str:
    return amount(number, (" B", " kB", " MB", " GB", " TB", " PB", " EB"))


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _stage(report: Report, stage: Report) -> str:
    title = f"Stage {stage['id']}: {stage['kind']}, {_plural(stage['tasks'], 'task')}"
    if stage["single_task_because"]:
        title += f", because {stage['single_task_because']}"
    if stage["repeats_for"]:
        title += f", in each round of {stage['repeats_for']}"
    lines = [title]
    for entry in stage["operators"]:
        notes = [f"~{amount(entry['rows'])} rows"] if "rows" in entry else []
        notes += [entry["reason"]] if entry.get("reason") else []
        line = f"{'  ' * (entry['depth'] + 1)}{entry['operator']} {entry['details']}".rstrip()
        lines.append(f"{line}  ({'; '.join(notes)})" if notes else line)
    lines += [f"  => {_shuffle(shuffle)}" for shuffle in report["shuffles"] if shuffle["from"] == stage["id"]]
    return "\n".join(lines)


def _shuffle(shuffle: Report) -> str:
    targets = f"to stage {' and '.join(map(str, shuffle['to']))}"
    if not shuffle["keys"]:
        return f"{shuffle['partitioning']} ~{size(shuffle['bytes'])} {targets}"
    where = "in RAM" if shuffle["medium"] == "memory" else "on disk"
    how = f"by {shuffle['partitioning']} of {', '.join(shuffle['keys'])} into {_plural(shuffle['buckets'], 'bucket')}"
    return f"shuffle ~{size(shuffle['bytes'])} {how} {where} {targets}"
