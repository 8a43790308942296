// This script draws the list of findings, with its search and filters. The URL's hash names the open entry.
// An entry is a finding, or a root cause that several findings share.

const PAGE = 100;
const STATUSES = ["Blocking", "Latent", "Potential", "Waived"];
const FACETS = {
  namespace: (finding) => [finding.victim.namespace],
  rule: (finding) => [finding.rule],
  trigger: (finding) => finding.triggers,
};
const hidden = new Set();
let matches = [];
let current = null;

function searchText(finding) {
  const culprits = finding.culprits.map((culprit) => `${nameOf(culprit)} ${culprit.label} ${culprit.detail}`);
  const words = [finding.id, nameOf(finding.victim), finding.rule, finding.cause, finding.summary, finding.schedulerMessage ?? ""];
  return (finding.searchText ??= [...words, ...culprits].join("\n").toLowerCase());
}

function applyFilters() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(FACETS).map((id) => [FACETS[id], byId(id).value]).filter(([, value]) => value);
  const found = report.findings.filter(
    (finding) =>
      !hidden.has(statusOf(finding)) &&
      chosen.every(([valuesOf, value]) => valuesOf(finding).includes(value)) &&
      words.every((word) => searchText(finding).includes(word)),
  );
  matches = [...groupBy(found, (finding) => finding.group)].flatMap(([group, findings]) =>
    findings.length > 1 ? [causes.get(group), ...findings] : findings,
  );
  fill(byId("matches"), `${number(found.length)} of ${count(report.findings.length, "finding")}`);
  fill(byId("findings"));
  listMore();
  show(matches.includes(current) ? current : matches[0]);
}

function listMore() {
  const list = byId("findings");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(row));
  byId("more").hidden = list.children.length === matches.length;
}

function row(entry) {
  const link = entry.findings ? causeRow(entry) : findingRow(entry);
  return element("li", Object.assign(link, { id: `row-${entry.id}` }));
}

function causeRow(cause) {
  const [worst] = cause.findings;
  return linkTo(cause, `a.row.cause.${statusOf(worst)}`, element("strong", worst.cause), element("small", cause.victimCounts));
}

function findingRow(finding) {
  const isUnderCause = matches.includes(causes.get(finding.group));
  return linkTo(
    finding,
    `a.row.${statusOf(finding)}${isUnderCause ? ".under-cause" : ""}`,
    element("span.top", element("b", pathOf(finding.victim)), element("span.verdict", statusOf(finding))),
    element("small", `${finding.victim.kind} · ${finding.rule}`),
    !isUnderCause && element("span.excerpt", finding.summary),
  );
}

function show(entry) {
  current = entry;
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  if (entry) byId(`row-${entry.id}`)?.setAttribute("aria-current", "true");
  const nothing = report.findings.length ? "No finding matches the filters." : report.closing[0];
  const detail = entry && (entry.findings ? causeDetail(entry) : findingDetail(entry));
  fill(byId("detail"), detail || element("p.nothing", nothing)).scrollTop = 0;
}

function followHash() {
  const entry = entriesById.get(location.hash.slice(1));
  if (!entry) return;
  show(entry);
  byId("detail").scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
  const index = matches.indexOf(current) + { j: 1, k: -1 }[event.key];
  if (!matches[index]) return;
  while (index >= byId("findings").children.length) listMore();
  location.replace(`#${matches[index].id}`);
  byId(`row-${matches[index].id}`).focus();
}

function buildFilters() {
  const byStatus = groupBy(report.findings, statusOf);
  const toggle = (name) => {
    const created = button(`button.chip.${name}`, () => {
      if (!hidden.delete(name)) hidden.add(name);
      created.ariaPressed = !hidden.has(name);
      applyFilters();
    }, element("b", number(byStatus.get(name).length)), ` ${name}`);
    return Object.assign(created, { ariaPressed: true });
  };
  fill(byId("verdicts"), STATUSES.filter((name) => byStatus.has(name)).map(toggle));
  for (const [id, valuesOf] of Object.entries(FACETS)) {
    const values = [...new Set(report.findings.flatMap(valuesOf))].filter(Boolean).sort();
    byId(id).append(...values.map((value) => new Option(printable(value), value)));
  }
  byId("filters").oninput = applyFilters;
  byId("filters").onsubmit = (event) => event.preventDefault();
}

function buildNotes() {
  const total = (byReason) => number(Object.values(byReason).flat().length);
  const reasons = (byReason) =>
    Object.entries(byReason).map(([reason, names]) => `${reason}: ${firstNames(names, names.length, 50)}`);
  const note = (style, title, lines) =>
    lines.length > 0 &&
    Object.assign(element(`details.note.${style}`, element("summary", title), bullets(lines)), {
      open: report.findings.length === 0,
    });
  fill(
    byId("notes"),
    note("Resolved", `The change resolves ${count(report.resolved.length, "finding")}`, report.resolved),
    note("Latent", `${total(report.waiting)} waiting`, reasons(report.waiting)),
    note("Latent", `${total(report.skipped)} skipped`, reasons(report.skipped)),
    note("Latent", count(report.warnings.length, "warning"), report.warnings),
  );
}

fill(byId("verdict-summary"), report.closing[0]);
fill(byId("scope-summary"), report.closing.slice(1).join(" "));
document.body.classList.toggle("empty", report.findings.length === 0);
buildNotes();
if (report.scenario) buildScenario(report.scenario);
buildFilters();
applyFilters();
followHash();
byId("more").onclick = listMore;
addEventListener("hashchange", followHash);
addEventListener("keydown", onKey);
