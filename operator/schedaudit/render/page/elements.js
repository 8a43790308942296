// Strings only ever become text nodes: nothing on this page is parsed as HTML.

const report = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// Control characters and the marks that reorder text are escaped, as on the terminal.
const UNSAFE = /[\0-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;
const printable = (text) => text.replace(UNSAFE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

// Create an element, as in element("p.muted", child, ...). Children that are false, null or empty are left out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const created = document.createElement(tag);
  created.classList.add(...classes);
  return fill(created, ...children);
}

function fill(parent, ...children) {
  const present = children.flat(Infinity).filter(Boolean);
  parent.replaceChildren(...present.map((child) => (typeof child === "string" ? printable(child) : child)));
  return parent;
}

function button(selector, onClick, ...children) {
  return Object.assign(element(selector, ...children), { type: "button", onclick: onClick });
}

const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const pathOf = (object) => (object.namespace ? `${object.namespace}/${object.name}` : object.name);
const nameOf = (object) => `${object.kind} ${pathOf(object)}`;
const placeOf = (location) => location && (location.line ? `${location.file}:${location.line}` : location.file);
const statusOf = (finding) => (finding.change === "fixed" ? "Resolved" : finding.waived ? "Waived" : finding.verdict);
const CHANGES = { added: "added", worsened: "made worse", fixed: "fixed", before: "there before" };
const changeTag = (finding) => finding.change && element(`span.tag.change.${finding.change}`, CHANGES[finding.change]);
const bullets = (lines) => lines.length > 0 && element("ul", lines.map((line) => element("li", line)));

function firstNames(names, most) {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
