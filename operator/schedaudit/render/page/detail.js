// This script draws one finding, or one root cause with its victims, in full.

const VICTIMS_SHOWN = 30;
const MARKS = { "+": "ins", "-": "del", " ": "span" };
const FIXES_SHOWN = 30;
const ABOUT_THE_CHANGE = {
  added: "The change adds this finding.",
  worsened: "This finding was there before, and the change makes it worse.",
  fixed: "The change fixes this finding. What follows describes the cluster before the change.",
  before: "This finding was there before. The change neither fixes it nor makes it worse.",
};

const section = (title, ...content) => element("section", element("h3", title), content);
const steps = (instructions) =>
  instructions.map(([text, commands]) => element("div.step", element("p", text), commands.map((command) => element("div.patch", commandBar(command)))));
const quoteOf = ([label, message]) => element("blockquote", element("small", label), element("code", message));
const omitted = (rest, noun) => rest > 0 && element("p.muted", `and ${count(rest, `more ${noun}`)}`);

// Nodes that obstruct in the same way share a line.
function culpritLines({ culprits, findings }) {
  const lines = groupBy(culprits, (culprit) => (culprit.kind === "Node" ? culprit.action : culprit));
  return [...lines.values()].map((line) => {
    const [first] = line;
    const isSame = (each) => nameOf(each) === nameOf(first) && each.detail === first.detail;
    const finding = findings.find((each) => each.culprits.some(isSame));
    const names = line.length > 1 ? ["Each of the nodes ", nodeLinks(line.map((node) => node.name))] : culpritLink(finding.culprits.find(isSame), finding);
    return [names, ` ${first.action}`];
  });
}

function goneDetail(id) {
  const [, what = "finding"] = id.match(/^(cause|culprit|node)[-/]/) ?? [];
  return element(
    "div.nothing",
    element("p", `The ${what} that this link points to is not in this report.`),
    element("small", "It may have been resolved since the link was made, or be outside of what this report covers."),
    element("small", element("code", id)),
    report.findings.length > 0 && linkTo({ id: "" }, "a", "Show the first entry"),
  );
}

function causeDetail(cause) {
  const [worst] = cause.findings;
  const isPast = ["fixed", "before"].includes(worst.change);
  const fixes = cause.firstFixes.slice(0, FIXES_SHOWN).map(({ finding, victims, noFix, notes }, index) => {
    const [fix] = entriesById.get(finding).fixes;
    return fix ? fixOf(fix, index, victims && `Verified${victims}.`, notes) : element("p", `${noFix}${victims}.`);
  });
  const victims = cause.findings.slice(0, VICTIMS_SHOWN).map((finding) =>
    element(
      `li.${statusOf(finding)}`,
      element("span.verdict", statusOf(finding)),
      victimLink(finding),
      element("span", `${finding.shortage} `, changeTag(finding)),
    ),
  );
  return [
    element("p.tags", element(`span.badge.${statusOf(worst)}`, "Root cause")),
    element("h2", worst.cause),
    isPast && element("p.aside", { fixed: "The change fixes these findings.", before: "These findings were there before the change." }[worst.change]),
    section(cause.victimCounts, element("ul.victims", victims), omitted(cause.findings.length - victims.length, "finding")),
    cause.culprits.length > 0 && section("Culprits", bullets(culpritLines(cause)), omitted(cause.moreCulprits, "culprit")),
    cause.quotes.map(quoteOf),
    worst.verdict !== "Potential" && !isPast && section("Verified fixes", fixes, omitted(cause.firstFixes.length - fixes.length, "change")),
    steps(cause.notes),
  ];
}

function findingDetail(finding) {
  const rule = report.rules[finding.rule];
  const cause = causes.get(finding.group);
  const fixes = finding.fixes.map((fix, index) => fixOf(fix, index));
  const rejected = finding.rejectedFixes.map(({ summary, reason }) => `${summary}, because ${reason}`);
  const tags = [finding.rule, !finding.certain && finding.verdict !== "Potential" && "not certain"];
  const facts = [placeOf(finding.location), ...finding.managedBy.map((owner) => `managed by ${nameOf(owner)}`)];
  return [
    element(
      "p.tags",
      element(`span.badge.${statusOf(finding)}`, finding.change === "fixed" ? `was ${finding.verdict}` : finding.verdict),
      changeTag(finding),
      tags.map((tag) => tag && element("span.tag", tag)),
      element("span.muted", facts.filter(Boolean).join(" · ")),
    ),
    element("h2", element("span.muted", `${finding.victim.kind} `), pathOf(finding.victim)),
    finding.change && element("p.aside.about-change", ABOUT_THE_CHANGE[finding.change]),
    element("p.summary", finding.summary),
    element("p.summary", element("strong", `${finding.shortage}.`)),
    cause && element("p.aside", "The root cause has ", linkTo(cause, "a", cause.victimCounts)),
    finding.waiver && element("p.aside", finding.waiver),
    finding.timeline.length > 0 && section("Timeline", element("ol.timeline", finding.timeline.map((step) => element("li", step)))),
    finding.culprits.length > 0 && section("What blocks it", conflictDiagram(finding)),
    finding.nodes.length > 0 && section("Why the nodes reject the pod", nodeDiagram(finding.nodes)),
    finding.quotes.map(quoteOf),
    (finding.fixes.length > 0 || finding.noFix) &&
      section("Verified fixes", fixes, finding.noFix && element("p", finding.noFix)),
    rejected.length > 0 && section("Rejected fixes", bullets(rejected)),
    finding.advice.length > 0 && section("Advice, not verified", steps(finding.advice)),
    finding.assumptions.length > 0 && section("Assumed", bullets(finding.assumptions)),
    rule &&
      element(
        "details.rule",
        element("summary", `About ${finding.rule}: ${rule.title}`),
        [rule.finds, rule.hurts, rule.wayOut].map((text) => element("p", text)),
      ),
  ];
}

function commandBar(command) {
  return element("div.bar.command", element("code", command), copyButton("Copy command", command));
}

function fixOf(fix, index, scope = "", notes = []) {
  const patches = fix.patches.map((patch) =>
    element(
      "div.patch",
      element("div.bar", element("span", nameOf(patch)), patch.snippet && copyButton("Copy YAML", patch.snippet)),
      element("pre.diff", patch.diff.map(([mark, line]) => element(MARKS[mark], `${mark} ${line}\n`))),
      patch.command && commandBar(patch.command),
    ),
  );
  const summary = element(
    "summary",
    element("b", `${index + 1}. `),
    fix.lastResort && element("span.tag.last-resort", "last resort"),
    fix.summary,
    scope && element("small", scope),
  );
  const isOpen = index === 0 && !fix.lastResort;
  return Object.assign(element("details.fix", summary, bullets(fix.caveats), patches, steps(fix.instructions), steps(notes)), { open: isOpen });
}

function copyButton(title, text) {
  const created = button("button", async () => {
    // The clipboard is not available to a page that is served over plain HTTP.
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    fill(created, copied ? "Copied" : "Select it to copy");
    setTimeout(() => fill(created, title), 1500);
  }, title);
  return created;
}
