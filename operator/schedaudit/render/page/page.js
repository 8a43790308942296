// This script draws the list of root causes and victims, and the open entry, from the state that the address holds.

const PAGE = 100;
const DETAILS = { finding: findingDetail, cause: causeDetail, culprit: culpritDetail, node: nodeDetail };
const PARTS = { added: "Added or made worse", worsened: "Added or made worse", fixed: "Fixed by the change", before: "There before, in the changed workloads" };
let rows = [];
let drawn = { hash: null, filters: null };
let isTyping = false;

function searchText(finding) {
  const culprits = finding.culprits.map((culprit) => `${nameOf(culprit)} ${culprit.label} ${culprit.detail} ${culprit.nodeNames.join(" ")}`);
  const words = [finding.id, nameOf(finding.victim), finding.rule, finding.cause, finding.summary, finding.schedulerMessage ?? ""];
  return (finding.searchText ??= [...words, ...culprits].join("\n").toLowerCase());
}

// Return the findings that pass the filters, each shared cause before its victims.
function rowsFor(state) {
  const words = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(FACETS).map((name) => [FACETS[name], chosenValues(state, name)]).filter(([, values]) => values.length);
  const found = report.findings.filter(
    (finding) =>
      chosen.every(([valuesOf, values]) => valuesOf(finding).some((value) => values.includes(value))) &&
      words.every((word) => searchText(finding).includes(word)),
  );
  return [...groupBy(found, (finding) => finding.group)].flatMap(([group, findings]) => (findings.length > 1 ? [causes.get(group), ...findings] : findings));
}

function navigate(state, { replace = false } = {}) {
  location[replace ? "replace" : "assign"](addressOf(state));
  draw();
}

// The open entry stays open if it passes the new filters. Typing one search is one step for the Back button.
function changeFilters(change) {
  const state = { ...readAddress(), ...change };
  const listed = rowsFor(state);
  const open = entriesById.get(state.id);
  const isSearch = Object.keys(change).join() === "search";
  navigate({ ...state, id: (listed.includes(open) ? open : listed[0])?.id ?? "" }, { replace: isTyping && isSearch });
  isTyping = isSearch;
}

function draw() {
  if (drawn.hash === location.hash) return;
  const state = readAddress();
  const filters = addressOf({ ...state, id: "" });
  if (filters !== drawn.filters) drawList(state);
  drawn = { hash: location.hash, filters };
  isTyping = false;
  if (!state.id && rows.length) return navigate({ ...state, id: rows[0].id }, { replace: true });
  drawDetail(state.id);
}

function drawList(state) {
  rows = rowsFor(state);
  showFilters(state);
  const found = rows.filter((entry) => entry.type === "finding").length;
  fill(byId("matches"), `${number(found)} of ${count(report.findings.length, "finding")}`);
  byId("clear").hidden = !FILTERS.some((name) => state[name]);
  fill(byId("findings"));
  listMore();
}

function listMore() {
  const list = byId("findings");
  const start = list.children.length;
  list.append(...rows.slice(start, start + PAGE).map((entry, index) => row(entry, rows[start + index - 1])));
  byId("more").hidden = list.children.length === rows.length;
}

function row(entry, previous) {
  const partOf = (each) => each && PARTS[(each.findings?.[0] ?? each).change];
  const link = Object.assign(entry.type === "cause" ? causeRow(entry) : findingRow(entry), { id: `row-${entry.id}`, tabIndex: -1 });
  return element("li", partOf(entry) !== partOf(previous) && element("h3.part", partOf(entry)), link);
}

function causeRow(cause) {
  const [worst] = cause.findings;
  return linkTo(cause, `a.row.cause.${statusOf(worst)}`, element("strong.excerpt", worst.cause), element("small", cause.victimCounts));
}

function findingRow(finding) {
  const isUnderCause = rows.includes(causes.get(finding.group));
  const victim = element(
    "span.victim",
    element("span.top", element("b", pathOf(finding.victim)), element("span.verdict", statusOf(finding))),
    element("small", `${finding.victim.kind} · ${finding.rule} `, changeTag(finding)),
  );
  const cause = !isUnderCause && element("strong.excerpt", finding.cause || finding.summary);
  return linkTo(finding, `a.row.${statusOf(finding)}${isUnderCause ? ".under-cause" : ""}`, cause, victim);
}

function drawDetail(id) {
  const entry = entriesById.get(id);
  const hadFocus = byId("detail").contains(document.activeElement);
  markRow(entry);
  const nothing = report.findings.length ? "No finding matches the filters." : report.closing[0];
  const content = entry ? DETAILS[entry.type](entry) : id ? goneDetail(id) : element("p.nothing", nothing);
  fill(byId("detail"), content).scrollTop = 0;
  document.body.classList.toggle("gone", Boolean(id && !entry));
  if (hadFocus) byId("detail").focus({ preventScroll: true });
}

// Only one row is in the tab order, so that Tab goes from the list straight to the open entry.
function markRow(entry) {
  const index = rows.indexOf(entry);
  while (index >= byId("findings").children.length) listMore();
  for (const link of document.querySelectorAll('.row[tabindex="0"]')) Object.assign(link, { tabIndex: -1, ariaCurrent: null });
  const link = rows.length > 0 && byId(`row-${rows[Math.max(index, 0)].id}`);
  if (!link) return;
  Object.assign(link, { tabIndex: 0, ariaCurrent: index < 0 ? null : "true" });
  const [list, box] = [byId("list").getBoundingClientRect(), link.getBoundingClientRect()];
  if (box.top < list.top || box.bottom > list.bottom) byId("list").scrollTop += box.top - list.top - list.height / 3;
}

function focusRow() {
  document.querySelector('.row[tabindex="0"]')?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isInList = event.target.matches(".row");
  const step = { j: 1, k: -1, ...(isInList && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (event.target.matches("input, select")) {
    if (event.key === "Enter" && event.target.id === "search") focusRow();
    else return;
  } else if (step) {
    const state = readAddress();
    const next = rows[rows.indexOf(entriesById.get(state.id)) + step];
    if (next) navigate({ ...state, id: next.id });
    focusRow();
  } else if (event.key === "Enter" && isInList) {
    event.target.click();
    draw();
    byId("detail").focus();
  } else if (event.key === "Escape") focusRow();
  else if (event.key === "/") byId("search").focus();
  else return;
  event.preventDefault();
}

// Where the entry is below the list, as on a phone, following a link must bring it into view.
function revealDetail() {
  draw();
  const { top } = byId("detail").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("detail").scrollIntoView();
}

const isLink = Boolean(readAddress().id);
document.body.classList.toggle("empty", report.findings.length === 0);
buildHeader(changeFilters);
draw();
if (isLink && !report.scenario) revealDetail();
byId("more").onclick = listMore;
byId("clear").onclick = () => changeFilters(Object.fromEntries(FILTERS.map((name) => [name, ""])));
addEventListener("hashchange", draw);
addEventListener("keydown", onKey);
addEventListener("click", (event) => event.target.closest("main a") && setTimeout(revealDetail));
