// Asks the scheduler for its queries, and shows the one that the address names, or else the newest.

import { showGraph, stagesOf } from "./graph.js";
import { amount, bar, duration, element, figure, fill, highlighted, size } from "./show.js";

const POLL_MILLISECONDS = 300;
const part = (id) => document.getElementById(id);

function showList(queries, chosen) {
  const list = part("queries");
  const lines = new Map([...list.children].map((line) => [line.hash.slice(1), line]));
  queries.forEach((query, place) => {
    const line = lines.get(query.id) ?? Object.assign(element("a", "query"), { href: `#${query.id}` });
    if (list.children[place] !== line) list.insertBefore(line, list.children[place] ?? null);
    line.dataset.state = query.state;
    line.ariaCurrent = String(query.id === chosen.id);
    fill(line, query, () => [
      element("b", "", query.name || "in the client"),
      element("span", "state", query.state),
      element("span", "time", duration(query.seconds)),
      element("code", "", query.text),
      ...(query.state === "running" ? [bar(query.share)] : []),
    ]);
  });
  while (list.children.length > queries.length) list.lastChild.remove();
}

function summary(query, stages) {
  const total = (name) => stages.reduce((sum, stage) => sum + stage[name], 0);
  const [spilled, retries] = [total("spilled"), total("retries") + query.attempts - 1];
  return [
    element("h1", "", query.name || "In the client"),
    element("span", "state", query.state),
    figure("started", new Date(1000 * query.started).toLocaleTimeString()),
    figure("elapsed", duration(query.seconds)),
    figure("tasks", `${total("done")}/${total("tasks")}`),
    figure("rows out", stages.at(-1).done && !query.is_partial ? amount(stages.at(-1).rows) : "–"),
    figure("shuffled", size(total("shuffled"))),
    figure("spilled", size(spilled), spilled ? "alert" : ""),
    figure("retries", amount(retries), retries ? "alert" : ""),
  ];
}

function show({ queries, chosen }) {
  part("empty").hidden = Boolean(chosen);
  part("follow").hidden = !location.hash;
  document.querySelector("main").hidden = !chosen;
  showList(queries, chosen);
  if (!chosen) return;
  const stages = stagesOf(chosen);
  part("summary").dataset.state = chosen.state;
  part("partial").hidden = !chosen.is_partial || chosen.state !== "running";
  part("error").hidden = !chosen.error;
  fill(part("summary"), chosen, () => summary(chosen, stages));
  fill(part("error"), chosen.error, () => [chosen.error]);
  fill(part("text"), chosen.text, () => [highlighted(chosen.text)]);
  showGraph(part("graph"), chosen, stages);
}

async function refresh() {
  const wanted = location.hash;
  const answer = await fetch(`sql/queries.json?id=${encodeURIComponent(wanted.slice(1))}`)
    .then((response) => response.json())
    .catch(() => null);
  part("offline").hidden = Boolean(answer);
  if (answer && wanted === location.hash) show(answer);
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

addEventListener("hashchange", refresh);
poll();
