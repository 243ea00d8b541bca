// The stage graph. Each stage stands a level above the first stage that reads it, so rows flow downwards.

import { amount, bar, duration, element, figure, fill, part, size } from "./show.js";
import { Viewport } from "./viewport.js";

const UNMEASURED = { started: 0, done: 0, rounds: 0, rows: 0, rows_in: null, skew: null, seconds: 0 };
const NO_COSTS = { shuffled: 0, spilled: 0, retries: 0, input_quartiles: [], time_quartiles: [] };
const FIRST_OPERATORS = 3;

const graph = part("graph");
let drawn = { key: "", edges: [] };
export const viewport = new Viewport(part("scroller"), part("canvas"), graph, () => drawEdges(drawn.edges));

// Each stage of a query's plan, with what its tasks have done so far.
export function stagesOf(query, plan) {
  const measured = new Map(query.stages.map((each) => [each.id, each]));
  const stages = plan.stages.map((planned) => {
    const stage = { ...planned, ...UNMEASURED, ...NO_COSTS, ...measured.get(planned.id) };
    const cause = query.bottleneck?.stage === stage.id ? query.bottleneck.cause : "";
    return { ...stage, tasks: stage.started || stage.tasks, cause, isSlowest: cause !== "" && plan.stages.length > 1 };
  });
  const stateOf = (stage) => (!stage.started ? "waiting" : stage.done === stage.tasks ? "finished" : query.state);
  return stages.map((stage) => ({ ...stage, state: stateOf(stage) }));
}

// `key` names the query, and `chosen` is the id of the stage whose details are open.
export function showGraph(key, plan, stages, chosen) {
  const [isNew, focused] = [key !== drawn.key, document.activeElement?.dataset.stage];
  drawn = { key, edges: plan.edges };
  fill(graph, [key, plan], () => layout(plan));
  if (focused && !isNew) cardOf(focused)?.focus({ preventScroll: true });
  for (const stage of stages) {
    const card = cardOf(stage.id);
    card.dataset.state = stage.state;
    card.ariaPressed = String(stage.id === chosen);
    card.classList.toggle("slowest", stage.isSlowest);
    fill(card.querySelector("header"), stage, () => heading(stage));
    fill(card.querySelector("footer"), stage, () => figures(stage));
  }
  if (isNew) viewport.fit();
  else viewport.refresh();
}

export function cardOf(id) {
  return graph.querySelector(`[data-stage="${Number(id)}"]`);
}

// The stages of a level are in the order of their readers, so that no two lines between levels cross.
function layout(plan) {
  const firstEdge = (id) => plan.edges.find((edge) => edge.from === id);
  const sourcesOf = (reader) => plan.stages.filter((stage) => firstEdge(stage.id)?.to === reader?.id);
  const node = (stage) => {
    const how = firstEdge(stage.id)?.how.join("\n");
    return element("div", "node", card(stage), ...(how ? [element("div", "how", element("span", "", how))] : []));
  };
  const levels = [];
  for (let level = sourcesOf(null); level.length; level = level.flatMap(sourcesOf)) {
    levels.unshift(element("div", "level", ...level.map(node)));
  }
  return [document.createElementNS("http://www.w3.org/2000/svg", "svg"), ...levels];
}

function card(stage) {
  const lines = stage.operators.map((line) => element("div", "", line.trim()));
  const hidden = lines.length > FIRST_OPERATORS + 1 ? lines.splice(FIRST_OPERATORS).length : 0;
  const operators = element("div", "operators", ...lines, ...(hidden ? [element("i", "", `${hidden} more`)] : []));
  const made = element("article", "stage", element("header", ""), operators, element("footer", ""));
  made.dataset.stage = stage.id;
  return Object.assign(made, { tabIndex: 0, role: "button" });
}

export function workOf(stage) {
  return [stage.kind, stage.reads.join(", ")].filter(Boolean).join(" · ");
}

function heading(stage) {
  return [
    element("b", "", `s${stage.id}`),
    element("span", "work", workOf(stage)),
    element("span", "brief", stage.reads.join(", ") || stage.kind),
    element("span", "seconds", stage.done ? duration(stage.seconds) : ""),
    ...(stage.isSlowest ? [element("span", "mark", "slowest")] : []),
    element("span", "tasks", `${stage.done}/${stage.tasks}`),
    bar(stage.done / stage.tasks),
  ];
}

export function figures(stage) {
  const [, , median, , longest] = stage.time_quartiles;
  const times = () => `${duration(median)} / ${duration(longest)}`;
  return [
    stage.done ? figure("rows out", amount(stage.rows)) : figure("rows expected", `~${amount(stage.estimate)}`),
    stage.done && figure("task time", duration(stage.seconds)),
    stage.done > 1 && figure("median / longest", times()),
    stage.skew && figure("input skew", stage.skew.toFixed(2), stage.is_skewed ? "alert" : ""),
    stage.shuffled && figure("shuffled", size(stage.shuffled)),
    stage.spilled && figure("spilled", size(stage.spilled), "alert"),
    stage.rounds > 1 && figure("rounds", amount(stage.rounds)),
    stage.retries && figure("retries", amount(stage.retries), "alert"),
  ].filter(Boolean);
}

function drawEdges(edges) {
  const lines = graph.querySelector("svg");
  const paths = edges.map((edge) => {
    const isFirst = edges.find((each) => each.from === edge.from) === edge;
    const path = document.createElementNS(lines.namespaceURI, "path");
    path.setAttribute("d", (isFirst ? downwards : roundTheSide)(cardOf(edge.from), cardOf(edge.to)));
    path.classList.toggle("further", !isFirst);
    return path;
  });
  lines?.replaceChildren(...paths);
}

function downwards(source, target) {
  const [x1, y1] = [source.offsetLeft + source.offsetWidth / 2, source.offsetTop + source.offsetHeight];
  const [left, y2] = [target.offsetLeft, target.offsetTop];
  const x2 = Math.min(Math.max(x1, left + target.offsetWidth / 4), left + (target.offsetWidth * 3) / 4);
  return `M${x1} ${y1}V${y2 - 20}C${x1} ${y2 - 6} ${x2} ${y2 - 20} ${x2} ${y2 - 7}v6m-4 -6l4 6l4 -6`;
}

// For a stage's further readers, so that the line is not hidden by the stages between.
function roundTheSide(source, target) {
  const [x1, y1] = [source.offsetLeft + source.offsetWidth, source.offsetTop + source.offsetHeight - 14];
  const side = target.offsetLeft > x1 ? -1 : 1;
  const [x2, y2] = [target.offsetLeft + (side > 0 ? target.offsetWidth : 0), target.offsetTop + 16];
  return `M${x1} ${y1}C${x1 + 40} ${y1} ${x2 + 40 * side} ${y2} ${x2} ${y2}m${6 * side} -4L${x2} ${y2}l${6 * side} 4`;
}
