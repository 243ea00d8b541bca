"""A report as text, and the pieces of it that the pictures use too."""

import re

from sqlmr.compiler.explain.report import Report

_NOTICEABLE = 0.02  # of the predicted time
IN_PLACE = "kept in place"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def as_text(report: Report) -> str:
    parts = [_section("Algebra", report["algebra"]["tree"])]
    if "steps" in report:
        parts.append(_section("Algebra, as a formula", report["algebra"]["formula"]))
        parts += [_section(f"After {step['rule']}", step["tree"]) for step in report["steps"]]
        parts.append(_section("Optimized algebra", report["optimized"]["tree"]))
    parts += [stage_text(report, stage) for stage in report["stages"]]
    return "\n\n".join([*parts, _cost(report)])


def visible(text: str) -> str:
    """Control characters spelt out, so that data cannot give orders to a terminal or break a picture."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(line: str, width: int) -> str:
    return line if len(line) <= width else line[: width - 1] + "…"


def amount(number: float, units: tuple[str, ...] = ("", "k", "M", "B", "T")) -> str:
    """To three digits."""
    power = 0
    while number >= 999.5 and power < len(units) - 1:
        number, power = number / 1000, power + 1
    return f"{number:.3g}{units[power]}"


def size(number: float) -> str:
    return amount(number, (" B", " kB", " MB", " GB", " TB", " PB", " EB"))


def duration(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _section(heading: str, body: str) -> str:
    return "\n".join([heading, *[f"  {visible(line)}" for line in body.split("\n")]])


def title(stage: Report) -> str:
    line = f"Stage {stage['id']}: {stage['kind']}, {plural(stage['tasks'], 'task')}"
    if stage["single_task_because"]:
        line += f", because {stage['single_task_because']}"
    return visible(f"{line}, in each round of {stage['repeats_for']}" if stage["repeats_for"] else line)


def operators(stage: Report, *, notes: bool = True, indent: str = "  ") -> list[str]:
    lines = []
    for entry in stage["operators"]:
        remarks = [f"~{amount(entry['rows'])} rows"] if "rows" in entry else []
        remarks += [f"actual {entry['actual_rows']:,}"] if "actual_rows" in entry else []
        remarks += [entry["reason"]] if entry.get("reason") else []
        line = f"{indent * entry['depth']}{entry['operator']} {entry['details']}".rstrip()
        lines.append(visible(f"{line}  ({'; '.join(remarks)})" if notes and remarks else line))
    return lines


def outcome(stage: Report) -> str:
    line = f"estimated {amount(stage['rows'])} rows, {size(stage['bytes'])}, peak memory {size(stage['peak_memory'])}"
    line += f", {duration(stage['seconds'])}" if "seconds" in stage else ""
    if actual := stage.get("actual"):
        line += f"; actual {actual['rows']:,} rows in {duration(actual['seconds'])}, skew {actual['skew']:.2f}"
        line += f"; shuffled {size(actual['shuffled_bytes'])}, spilled {size(actual['spilled_bytes'])}"
    return line


def _movement(shuffle: Report) -> list[str]:
    if not shuffle["keys"]:
        return [shuffle["partitioning"]]
    where = "in RAM" if shuffle["medium"] == "memory" else "on disk"
    hot = f", with {plural(shuffle['hot_keys'], 'hot partition')} split" if shuffle["hot_keys"] else ""
    by = visible(f"shuffle by {shuffle['partitioning']} of {', '.join(shuffle['keys'])}")
    return [by, f"into {plural(shuffle['buckets'], 'bucket')} {where}{hot}"]


def edges(report: Report) -> list[tuple[int, int, list[str]]]:
    """Each pair of a stage and one that reads it, with the lines that say how."""
    moved = {(each["from"], target): _movement(each) for each in report["shuffles"] for target in each["to"]}
    pairs = [(source, stage["id"]) for stage in report["stages"] for source in stage["inputs"]]
    return [(*pair, moved.get(pair, [IN_PLACE])) for pair in pairs]


def stage_text(report: Report, stage: Report) -> str:
    return "\n  ".join([title(stage), *operators(stage), f"=> {outcome(stage)}", *departures(report, stage)])


def departures(report: Report, stage: Report) -> list[str]:
    targets: dict[str, list[str]] = {}
    for source, target, how in edges(report):
        if source == stage["id"]:
            targets.setdefault(" ".join(how), []).append(str(target))
    return [f"=> {how}, for stage {' and '.join(numbers)}" for how, numbers in targets.items()]


def total(report: Report) -> str:
    line = f"Total: about {duration(report['seconds'])}"
    line += f", {size(report['network_bytes'])} over the network" if report["network_bytes"] else ""
    line += f", peak memory {size(report['peak_memory'])} a worker"
    return f"{line}; it ran in {duration(report['actual_seconds'])}" if "actual_seconds" in report else line


def _cost(report: Report) -> str:
    return f"{_textbook_cost(report)}\n\n{_predicted_time(report)}"


def _predicted_time(report: Report) -> str:
    """Each activity that takes a noticeable part of the time. For expressions, it names the dearest kind."""
    profile, by_activity = report["profile"], dict[str, list[tuple[str, float]]]()
    for unit, seconds in report["work"].items():
        activity, _, name = unit.partition(".")
        by_activity.setdefault(activity, []).append((name.replace("_", " "), seconds))
    cores, rates = profile["cores"], "calibrated" if profile["calibrated"] else "default"
    heading = f"Time on {plural(profile['workers'], 'worker')} of {cores:g} core{'s' * (cores != 1)}, at {rates} rates"
    totals = sorted(((sum(own for _, own in units), activity) for activity, units in by_activity.items()), reverse=True)
    lines = [
        f"{duration(seconds):>12}  {activity}"
        + (f", above all {by_activity[activity][0][0]}" if activity == "expression" else "")
        for seconds, activity in totals
        if seconds >= _NOTICEABLE * report["seconds"]
    ]
    return "\n".join([heading, *lines, f"  {total(report)}"])


def _textbook_cost(report: Report) -> str:
    profile = report["profile"]
    heading = (
        f"Textbook I/O on {plural(profile['workers'], 'worker')} with B = {profile['buffer_pages']:,} pages of "
        f"{size(profile['page_size'])}, {duration(profile['seek_time'])} a seek and {size(profile['disk_bandwidth'])}/s"
    )
    lines = []
    for item in report["cost"]:
        terms = ", ".join(f"{name} = {count:,}" for name, count in item["terms"].items())
        working = f": {item['formula']} with {terms}" if len(item["terms"]) > 1 else ""
        lines.append(f"{item['pages']:>12,}  stage {item['stage']}, {visible(item['what'])}{working}")
    return "\n".join(
        [heading, *lines, f"  In all: {plural(report['io_pages'], 'page')}, {duration(report['io_seconds'])}"]
    )
