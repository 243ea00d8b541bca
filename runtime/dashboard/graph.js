// The stage graph. Each stage stands above the first stage that reads it, so rows flow downwards.

import { amount, bar, duration, element, figure, fill, size } from "./show.js";

const UNMEASURED = { done: 0, rounds: 0, rows: 0, skew: 1, seconds: 0, shuffled: 0, spilled: 0, retries: 0 };
const HIGH_SKEW = 2;
const FIRST_OPERATORS = 3;

// Each planned stage, with what its tasks have done so far.
export function stagesOf(query) {
  const started = new Map(query.started_tasks);
  const measured = new Map(query.measured.map((each) => [each.id, each]));
  const stages = query.stages.map((planned) => {
    const stage = { ...planned, ...UNMEASURED, ...measured.get(planned.id) };
    return { ...stage, tasks: Math.max(started.get(stage.id) ?? stage.tasks, stage.done) };
  });
  const isDone = (id) => stages.some((stage) => stage.id === id && stage.done === stage.tasks);
  return stages.map((stage) => {
    const isReady = started.has(stage.id) && query.edges.every((edge) => edge.to !== stage.id || isDone(edge.from));
    const underWay = query.state === "finished" ? "waiting" : query.state;
    return { ...stage, state: isDone(stage.id) ? "finished" : isReady || stage.done ? underWay : "waiting" };
  });
}

export function showGraph(graph, query, stages) {
  fill(graph, [query.id, query.stages, query.edges], () => layout(query));
  for (const stage of stages) {
    const card = cardOf(graph, stage.id);
    card.dataset.state = stage.state;
    fill(card.querySelector("header"), stage, () => heading(stage));
    fill(card.querySelector("footer"), stage, () => figures(stage));
  }
  drawEdges(graph, query.edges);
  followRunning(graph, query, stages);
}

// Only when another stage starts, so that the reader can scroll away.
function followRunning(graph, query, stages) {
  const running = stages.findLast((stage) => stage.state === "running");
  if (!running || graph.dataset.followed === `${query.id} ${running.id}`) return;
  graph.dataset.followed = `${query.id} ${running.id}`;
  cardOf(graph, running.id).scrollIntoView({ block: "nearest", inline: "nearest" });
}

function cardOf(graph, id) {
  return graph.querySelector(`[data-stage="${id}"]`);
}

function layout(query) {
  const firstEdge = (id) => query.edges.find((edge) => edge.from === id);
  const tree = (stage) => {
    const sources = query.stages.filter((source) => firstEdge(source.id)?.to === stage.id);
    const how = firstEdge(stage.id)?.how.join("\n");
    const label = how ? [Object.assign(element("div", "how", how), { title: how })] : [];
    return element("div", "tree", element("div", "sources", ...sources.map(tree)), card(stage), ...label);
  };
  const lines = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  return [lines, ...query.stages.filter((stage) => !firstEdge(stage.id)).map(tree)];
}

function card(stage) {
  const lines = stage.operators.map((line) => Object.assign(element("div", "", line), { title: line.trim() }));
  const operators = element("div", "operators", ...lines.slice(0, FIRST_OPERATORS));
  if (lines.length === FIRST_OPERATORS + 1) operators.append(lines.at(-1));
  else if (lines.length > FIRST_OPERATORS) {
    const more = element("summary", "", `${lines.length - FIRST_OPERATORS} more`);
    operators.append(element("details", "", more, ...lines.slice(FIRST_OPERATORS)));
  }
  const made = element("article", "stage", element("header", ""), operators, element("footer", ""));
  made.dataset.stage = stage.id;
  return made;
}

function heading(stage) {
  return [
    element("b", "", `s${stage.id}`),
    element("span", "work", [stage.kind, stage.reads.join(", ")].filter(Boolean).join(" · ")),
    element("span", "tasks", `${stage.done}/${stage.tasks}`),
    bar(stage.done / stage.tasks),
  ];
}

function figures(stage) {
  const retries = stage.retries ? [figure("retries", amount(stage.retries), "alert")] : [];
  if (!stage.done) return [figure("rows expected", `~${amount(stage.estimate)}`), ...retries];
  return [
    figure("rows", amount(stage.rows)),
    figure("task time", duration(stage.seconds)),
    figure("skew", stage.skew.toFixed(2), stage.skew >= HIGH_SKEW ? "alert" : ""),
    ...(stage.shuffled ? [figure("shuffled", size(stage.shuffled))] : []),
    ...(stage.spilled ? [figure("spilled", size(stage.spilled), "alert")] : []),
    ...(stage.rounds > 1 ? [figure("rounds", amount(stage.rounds))] : []),
    ...retries,
  ];
}

function drawEdges(graph, edges) {
  const lines = graph.querySelector("svg");
  const paths = edges.map((edge) => {
    const isFirst = edges.find((each) => each.from === edge.from) === edge;
    const path = document.createElementNS(lines.namespaceURI, "path");
    path.setAttribute("d", (isFirst ? downwards : roundTheSide)(cardOf(graph, edge.from), cardOf(graph, edge.to)));
    path.classList.toggle("further", !isFirst);
    return path;
  });
  lines.replaceChildren(...paths);
}

function downwards(source, target) {
  const [x1, y1] = [source.offsetLeft + source.offsetWidth / 2, source.offsetTop + source.offsetHeight];
  const [left, y2] = [target.offsetLeft, target.offsetTop];
  const x2 = Math.min(Math.max(x1, left + target.offsetWidth / 4), left + (target.offsetWidth * 3) / 4);
  return `M${x1} ${y1}V${y2 - 24}C${x1} ${y2 - 8} ${x2} ${y2 - 24} ${x2} ${y2 - 7}v6m-4 -6l4 6l4 -6`;
}

// For a stage's further readers, so that the line is not hidden by the stages between.
function roundTheSide(source, target) {
  const [x1, y1] = [source.offsetLeft + source.offsetWidth, source.offsetTop + source.offsetHeight - 14];
  const side = target.offsetLeft > x1 ? -1 : 1;
  const [x2, y2] = [target.offsetLeft + (side > 0 ? target.offsetWidth : 0), target.offsetTop + 16];
  return `M${x1} ${y1}C${x1 + 40} ${y1} ${x2 + 40 * side} ${y2} ${x2} ${y2}m${6 * side} -4L${x2} ${y2}l${6 * side} 4`;
}
