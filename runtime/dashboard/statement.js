// One statement: how it stands, where its time went, and the plan of one of its queries.

import { showDetails } from "./details.js";
import { showGraph, stagesOf } from "./graph.js";
import { amount, bar, duration, element, figure, fill, highlighted, part, roughly, size } from "./show.js";

const LEAST_LISTED_SHARE = 0.02;

// `place` has the numbers of the query and the stage that the address names. Returns the query that is shown.
export function showStatement(statement, place) {
  const stages = statement.queries.map((query) => stagesOf(query, statement.plans[query.number]));
  document.querySelector("main").dataset.state = statement.state;
  part("error").hidden = !statement.error;
  part("progress").hidden = statement.state !== "running";
  fill(part("summary"), [statement.id, statement.state, statement.seconds], () => summary(statement, stages.flat()));
  fill(part("progress"), [statement.id, statement.seconds], () => progress(statement));
  fill(part("time"), [statement.activities, statement.verdict], () => time(statement));
  fill(part("error"), statement.error, () => [statement.error]);
  fill(part("text"), statement.id, () => [highlighted(statement.text)]);

  const query = statement.queries.find((each) => each.number === place.query) ?? usualQuery(statement);
  const [plan, own] = [statement.plans[query?.number], stages[statement.queries.indexOf(query)]];
  showTabs(statement, query);
  part("planless").hidden = Boolean(query);
  part("scroller").hidden = part("zoom").hidden = !query;
  part("partial").hidden = !plan?.is_partial || query.state !== "running";
  const chosen = query?.number === place.query ? own?.find((stage) => stage.id === place.stage) : undefined;
  showDetails(query, plan, chosen);
  if (query) showGraph(`${statement.id}/${query.number}`, plan, own, chosen?.id);
  else part("planless").textContent = whyNoPlan(statement);
  return query;
}

// Of a statement that has finished, the longest; and else the latest.
function usualQuery({ state, queries }) {
  if (state !== "finished") return queries.at(-1);
  return queries.toSorted((a, b) => b.seconds - a.seconds)[0];
}

function whyNoPlan(statement) {
  if (statement.has_lost_plans) return "It ran before the cluster had started, so its plan was not kept.";
  if (statement.state === "finished") return "It ran no query.";
  if (["running", "unknown"].includes(statement.state)) return "No query has started yet.";
  return "It ended before any query ran.";
}

function summary(statement, stages) {
  const total = (name) => stages.reduce((sum, stage) => sum + stage[name], 0);
  const restarts = statement.queries.reduce((sum, query) => sum + query.attempts - 1, 0);
  const [spilled, retries] = [total("spilled"), total("retries") + restarts];
  const work = [
    figure("tasks", `${total("done")}/${total("tasks")}`),
    figure("shuffled", size(total("shuffled"))),
    figure("spilled", size(spilled), spilled ? "alert" : ""),
    figure("retries", amount(retries), retries ? "alert" : ""),
  ];
  return [
    element("div", "title", element("h1", "", `#${statement.number}`), element("span", "state", statement.state)),
    figure("started", new Date(1000 * statement.started).toLocaleTimeString()),
    figure("elapsed", duration(statement.seconds)),
    figure(statement.has_written ? "rows affected" : "rows", statement.rows?.toLocaleString("en") ?? "–"),
    ...(stages.length ? work : []),
  ];
}

function progress({ share, seconds_left, activity }) {
  const percent = Math.floor(100 * share);
  const left = seconds_left === null ? "time left unknown" : `about ${roughly(seconds_left)} left`;
  const meter = Object.assign(bar(share), { role: "progressbar", ariaValueNow: String(percent), ariaLabel: "Progress" });
  return [element("b", "", `${percent}%`), element("span", "activity", activity), element("span", "left", left), meter];
}

function time({ activities, verdict }) {
  const total = activities.reduce((sum, [, seconds]) => sum + seconds, 0);
  const listed = activities.filter(([, seconds]) => seconds >= LEAST_LISTED_SHARE * total);
  const legend = listed.map(([name, seconds]) => {
    const swatch = element("i", "");
    swatch.style.width = `${4 + (80 * seconds) / total}px`;
    return element("li", "", swatch, `${name} `, element("b", "", duration(seconds)));
  });
  return [element("ul", "", ...legend), ...(verdict ? [element("p", "verdict", verdict)] : [])];
}

// The links stay while their times change, so that a click or the focus is not lost.
function showTabs(statement, shown) {
  const [tabs, queries] = [part("queries"), statement.queries.length > 1 ? statement.queries : []];
  const link = (query) => Object.assign(element("a", ""), { href: `#${statement.id}/${query.number}` });
  fill(tabs, [statement.id, queries.map((query) => query.number)], () => queries.map(link));
  queries.forEach((query, place) => {
    const [tab, words] = [tabs.children[place], `${query.number} · ${query.purpose} · ${duration(query.seconds)}`];
    tab.dataset.state = query.state;
    tab.ariaCurrent = String(query === shown);
    fill(tab, words, () => [words]);
  });
}
