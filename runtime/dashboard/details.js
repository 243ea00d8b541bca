// All about one stage: its operators in full, where its rows come from and go, and how evenly its tasks share the work.

import { figures, workOf } from "./graph.js";
import { amount, duration, element, figure, fill, part } from "./show.js";

const QUARTILES = ["least", "25%", "median", "75%", "most"];

export function showDetails(query, plan, stage) {
  part("details").hidden = !stage;
  if (!stage) return;
  part("details").dataset.state = stage.state;
  fill(part("details-title"), [stage.id, workOf(stage)], () => [`Stage ${stage.id}: ${workOf(stage)}`]);
  fill(part("details-body"), [query.name, plan.edges, stage], () => body(query, plan, stage).filter(Boolean));
}

function body(query, plan, stage) {
  const exchange = (words, edge) => element("li", "", `${words}: ${edge.how.join(" ")}`);
  const exchanges = [
    ...plan.edges.filter((edge) => edge.to === stage.id).map((edge) => exchange(`From stage ${edge.from}`, edge)),
    ...plan.edges.filter((edge) => edge.from === stage.id).map((edge) => exchange(`To stage ${edge.to}`, edge)),
  ];
  const counts = [
    figure(`tasks, ${stage.state}`, `${stage.done}/${stage.tasks}`),
    stage.rows_in !== null && figure("rows in", amount(stage.rows_in)),
    stage.done && figure("expected out", `~${amount(stage.estimate)}`),
  ];
  const taskName = () => element("code", "", `${query.name}_s${stage.id}_${stage.work.replaceAll("-", "_")}`);
  return [
    stage.cause && element("p", "cause", stage.isSlowest ? "This is the query's slowest stage. " : "", stage.cause),
    element("div", "figures", ...counts.filter(Boolean), ...figures(stage)),
    stage.started > 1 && spread(stage),
    element("div", "lines", ...stage.operators.map(operator)),
    element("ul", "", ...exchanges),
    query.name && stage.started && element("p", "note", "Dask's pages call its tasks ", taskName(), "."),
  ];
}

// A line that wraps stays under its own start.
function operator(line) {
  const made = element("div", "", line.trimStart());
  made.style.marginLeft = `${Math.min(line.length - line.trimStart().length, 12)}ch`;
  return made;
}

function spread(stage) {
  const cells = (tag, texts) => texts.map((text) => element(tag, "", text));
  const row = (name, texts) => texts.length && element("tr", "", element("th", "", name), ...cells("td", texts));
  const rows = [
    row("rows in", stage.input_quartiles.map((rows) => amount(rows))),
    row("time", stage.time_quartiles.map(duration)),
  ].filter(Boolean);
  return rows.length && element("table", "", element("tr", "", ...cells("th", ["a task", ...QUARTILES])), ...rows);
}
