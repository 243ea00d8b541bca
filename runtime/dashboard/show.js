// Elements and numbers. Data only ever becomes text nodes, so nothing in a query can be taken for markup.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export const part = (id) => document.getElementById(id);

const shown = new WeakMap();

// Leaves an element alone while its data is the same, so that a selection or a tooltip survives.
export function fill(parent, data, children) {
  const state = JSON.stringify(data);
  if (shown.get(parent) === state) return;
  shown.set(parent, state);
  parent.replaceChildren(...children());
}

export function bar(share) {
  const filled = element("span", "");
  filled.style.width = `${100 * Math.min(share, 1)}%`;
  return element("span", "bar", filled);
}

export function figure(label, value, className = "") {
  return element("div", `figure ${className}`, element("b", "", value), element("span", "", label));
}

export function amount(number, units = ["", "k", "M", "B", "T"]) {
  let power = 0;
  for (; number >= 999.5 && power < units.length - 1; power++) number /= 1000;
  return `${Number(number.toPrecision(3))}${units[power]}`;
}

export function size(bytes) {
  return amount(bytes, [" B", " kB", " MB", " GB", " TB", " PB"]);
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

// An estimate, with no more digits than it deserves.
export function roughly(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const KEYWORDS = `all alter analyze and as asc begin between by case commit copy create cross delete desc distinct drop
  else end except exists explain from full group having in inner insert intersect into is join left like limit matched
  merge not null offset on or order outer over partition qualify recursive returning right rollback select set table
  then to union update using values view when where with`.split(/\s+/).join("|");
// A longer text would make too many elements.
const MOST_HIGHLIGHTED = 100_000;
const TOKEN = new RegExp(String.raw`(--.*|/\*[^]*?\*/)|('[^']*'|\b\d[\d.]*)|"[^"]*"|\b(${KEYWORDS})\b|\w+|[^]`, "giu");

export function highlighted(sql) {
  if (sql.length > MOST_HIGHLIGHTED) return element("code", "", sql);
  const code = element("code", "");
  for (const [token, comment, literal, keyword] of sql.matchAll(TOKEN)) {
    const kind = comment ? "comment" : literal ? "literal" : keyword ? "keyword" : "";
    code.append(kind ? element("span", kind, token) : token);
  }
  code.normalize();
  return code;
}
