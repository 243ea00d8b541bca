// Asks the scheduler for its statements, and shows the one that the address names, or else the newest.
// The address ends in `#STATEMENT/QUERY/STAGE`, or in the first one or two of those.

import { cardOf, viewport } from "./graph.js";
import { bar, duration, element, fill, part } from "./show.js";
import { showStatement } from "./statement.js";
import { STEP } from "./viewport.js";

const POLL_MILLISECONDS = 300;
const PATIENCE_MILLISECONDS = 10_000;
const CLOSED = "The connection of this address has closed.";
const SILENT = "The connection has closed, or its scheduler does not answer.";

let latest = null; // the last answer, with the text and the plans of its statement
let shownQuery = null;
let requests = 0;

function place() {
  const [id, query, stage] = location.hash.slice(1).split("/");
  return { id, query: Number(query), stage: Number(stage) };
}

function showList({ statements, chosen, client, is_shared }) {
  const list = part("statements");
  const lines = new Map([...list.children].map((line) => [line.hash.slice(1), line]));
  statements.forEach((statement, position) => {
    const line = lines.get(statement.id) ?? Object.assign(element("a", "entry"), { href: `#${statement.id}` });
    if (list.children[position] !== line) list.insertBefore(line, list.children[position] ?? null);
    const owner = !is_shared ? "" : statement.client === client ? "yours" : `client ${statement.client}`;
    line.dataset.state = statement.state;
    line.ariaCurrent = String(statement.id === chosen?.id);
    fill(line, [statement, owner], () => [
      element("b", "", `#${statement.number}`),
      element("span", "state", statement.state),
      element("span", "owner", owner),
      element("span", "time", duration(statement.seconds)),
      element("code", "", statement.text),
      ...(statement.state === "running" ? [bar(statement.share)] : []),
    ]);
  });
  while (list.children.length > statements.length) list.lastChild.remove();
}

function show(answer, whyNone) {
  part("empty").hidden = Boolean(answer.chosen);
  part("follow").hidden = !place().id;
  document.querySelector("main").hidden = !answer.chosen;
  showList(answer);
  if (answer.chosen) shownQuery = showStatement(answer.chosen, place());
  else fill(part("empty"), whyNone, () => [whyNone]);
}

function whyNoneIsChosen() {
  if (place().id) return "The statement of this address is gone: the scheduler keeps only the latest ones.";
  return part("search").value.trim() ? "No statement has those words." : "No statement has run on this cluster yet.";
}

// What was running may have ended in any way since.
function showOffline(reason) {
  part("offline").textContent = `${reason} This page shows what it knew last.`;
  if (!latest) return;
  const stale = (each) => (each.state === "running" ? { ...each, state: "unknown" } : each);
  const isAtHand = latest.chosen && [latest.chosen.id, ""].includes(place().id);
  const chosen = isAtHand ? { ...stale(latest.chosen), queries: latest.chosen.queries.map(stale) } : null;
  show({ ...latest, statements: latest.statements.map(stale), chosen }, "No statement can be fetched.");
}

async function ask() {
  const known = latest?.chosen;
  const query = new URLSearchParams({ id: place().id, search: part("search").value, has: known?.version ?? "" });
  const response = await fetch(`sql/statements.json?${query}`, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  if (!response.ok) return { failure: response.status === 404 ? CLOSED : SILENT };
  const answer = await response.json();
  answer.chosen &&= { text: known?.text, plans: known?.plans, ...answer.chosen };
  return { answer };
}

async function refresh() {
  const request = ++requests;
  const { answer, failure } = await ask().catch(() => ({ failure: SILENT }));
  if (request !== requests) return;
  part("offline").hidden = !failure;
  if (failure) showOffline(failure);
  else show((latest = answer), whyNoneIsChosen());
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

// This pins the statement too. It adds nothing to the browser's history, so Back leads to the statement before.
async function openStage(stage) {
  history.replaceState(null, "", `#${latest.chosen.id}/${shownQuery.number}${stage ? `/${stage}` : ""}`);
  await refresh();
}

async function chooseCard(card) {
  card.focus();
  await openStage(card.dataset.stage);
  part("details").scrollIntoView({ block: "nearest" });
}

function moveFrom(card, step) {
  const ids = latest.chosen.plans[shownQuery.number].stages.map((stage) => stage.id);
  const next = cardOf(ids[ids.indexOf(Number(card.dataset.stage)) + step]);
  next?.focus();
  if (next && place().stage) openStage(next.dataset.stage);
}

function closeDetails() {
  cardOf(place().stage)?.focus();
  if (place().stage) openStage(null);
}

const KEYS = {
  "+": () => viewport.zoom(STEP),
  "=": () => viewport.zoom(STEP),
  "-": () => viewport.zoom(1 / STEP),
  0: () => viewport.fit(),
  "/": () => part("search").focus(),
  Escape: closeDetails,
};
const KEYS_ON_A_CARD = {
  Enter: chooseCard,
  " ": chooseCard,
  ArrowUp: (card) => moveFrom(card, -1),
  ArrowLeft: (card) => moveFrom(card, -1),
  ArrowDown: (card) => moveFrom(card, 1),
  ArrowRight: (card) => moveFrom(card, 1),
};

addEventListener("keydown", (event) => {
  if (event.target === part("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".stage");
  const action = (card && KEYS_ON_A_CARD[event.key]) || KEYS[event.key];
  if (!action) return;
  event.preventDefault();
  action(card);
});
part("graph").addEventListener("click", ({ target }) => target.matches(".stage") && chooseCard(target));
part("close").addEventListener("click", closeDetails);
part("zoom-in").addEventListener("click", KEYS["+"]);
part("zoom-out").addEventListener("click", KEYS["-"]);
part("fit").addEventListener("click", KEYS[0]);
part("widen").addEventListener("click", () => {
  part("widen").ariaPressed = String(document.querySelector("main").classList.toggle("text-only"));
});
part("search").addEventListener("input", refresh);
addEventListener("hashchange", refresh);
poll();
