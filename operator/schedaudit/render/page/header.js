// This script draws the header: the summary, what the report covers, what was not judged, and the filters.

const STATUSES = ["Blocking", "Latent", "Potential", "Waived"];
const FACETS = {
  verdict: (finding) => [statusOf(finding)],
  change: (finding) => [finding.change],
  namespace: (finding) => [finding.victim.namespace],
  rule: (finding) => [finding.rule],
  trigger: (finding) => finding.triggers,
};
const MENUS = ["namespace", "rule", "trigger"];
const chosenValues = (state, name) => (MENUS.includes(name) ? [state[name]] : state[name].split(",")).filter(Boolean);

// A pressed chip shows only its findings. Several pressed chips of one row show the findings of each.
function chips(name, values, labelOf, onChange) {
  const counts = groupBy(report.findings.flatMap(FACETS[name]), (value) => value);
  const chip = (value) => {
    const toggle = () => {
      const chosen = new Set(chosenValues(readAddress(), name));
      if (!chosen.delete(value)) chosen.add(value);
      onChange({ [name]: [...chosen].join(",") });
    };
    return Object.assign(button(`button.chip.${value}`, toggle, element("b", number(counts.get(value).length)), ` ${labelOf(value)}`), { name, value });
  };
  return values.filter((value) => counts.has(value)).map(chip);
}

function buildFilters(onChange) {
  fill(byId("verdicts"), chips("verdict", STATUSES, (status) => status, onChange));
  fill(byId("changes"), chips("change", Object.keys(CHANGES), (change) => CHANGES[change], onChange));
  for (const name of MENUS) {
    const values = [...new Set([...report.findings.flatMap(FACETS[name]), readAddress()[name]])].filter(Boolean).sort();
    byId(name).append(...values.map((value) => new Option(printable(value), value)));
  }
  byId("filters").oninput = ({ target }) => onChange({ [target.id]: target.value });
  byId("filters").onsubmit = (event) => event.preventDefault();
}

function showFilters(state) {
  for (const name of ["search", ...MENUS]) if (byId(name).value !== state[name]) byId(name).value = state[name];
  for (const chip of document.querySelectorAll(".chip")) chip.ariaPressed = chosenValues(state, chip.name).includes(chip.value);
}

function buildNotes() {
  const total = (byReason) => count(Object.values(byReason).flat().length, "workload");
  const reasons = (byReason) => Object.entries(byReason).map(([reason, names]) => `${reason}: ${firstNames(names, 50)}`);
  const note = (title, lines) =>
    lines.length > 0 && Object.assign(element("details.note.Latent", element("summary", title), bullets(lines)), { open: report.findings.length === 0 });
  fill(
    byId("notes"),
    note(`${total(report.waiting)} waiting`, reasons(report.waiting)),
    note(`${total(report.skipped)} skipped`, reasons(report.skipped)),
    note(count(report.warnings.length, "warning"), report.warnings),
  );
}

function buildHeader(onChange) {
  fill(byId("verdict-summary"), report.closing[0]);
  fill(byId("scope-summary"), report.closing.slice(1).join(" "));
  fill(byId("provenance"), report.provenance.map(([label, text]) => element("div", element("dt", label), element("dd", text))));
  buildNotes();
  if (report.scenario) buildScenario(report.scenario);
  buildFilters(onChange);
}
