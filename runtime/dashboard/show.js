// Elements and numbers. Data only ever becomes text nodes, so nothing in a query can be taken for markup.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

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
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

const KEYWORDS = `all analyze and as asc between by case create cross desc distinct else end except exists explain from
  full group having in inner insert intersect into is join left like limit not null offset on or order outer over
  partition qualify recursive right select table then union using values when where with`.split(/\s+/).join("|");
const TOKEN = new RegExp(String.raw`(--.*|/\*[^]*?\*/)|('[^']*'|\b\d[\d.]*)|"[^"]*"|\b(${KEYWORDS})\b|\w+|[^]`, "gi");

export function highlighted(sql) {
  const code = element("code", "");
  for (const [token, comment, literal, keyword] of sql.matchAll(TOKEN)) {
    const kind = comment ? "comment" : literal ? "literal" : keyword ? "keyword" : "";
    code.append(kind ? element("span", kind, token) : token);
  }
  code.normalize();
  return code;
}
