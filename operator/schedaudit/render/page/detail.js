// This script draws one finding in full.

const VICTIMS_SHOWN = 30;
const MARKS = { "+": "ins", "-": "del", " ": "span" };
const causes = groupBy(report.findings, (finding) => finding.cause);

const section = (title, ...content) => element("section", element("h3", title), content);

function detailOf(finding) {
  const rule = report.rules[finding.rule];
  const others = causes.get(finding.cause).filter((other) => other !== finding);
  const quotes = [["The scheduler", finding.schedulerMessage], ["The API server", finding.refusal]];
  const tags = [finding.rule, finding.change, !finding.certain && finding.verdict !== "Potential" && "not certain"];
  const facts = [placeOf(finding.location), ...finding.managedBy.map((owner) => `managed by ${nameOf(owner)}`)];
  return [
    element(
      "p.tags",
      element(`span.badge.${statusOf(finding)}`, finding.verdict),
      tags.map((tag) => tag && element("span.tag", tag)),
      element("span.muted", facts.filter(Boolean).join(" · ")),
    ),
    element("h2", element("span.muted", `${finding.victim.kind} `), pathOf(finding.victim)),
    element("p.summary", element("strong", `${finding.shortage}. `), finding.summary),
    finding.waiver && element("p.aside", finding.waiver),
    finding.culprits.length > 0 && section("What blocks it", conflictDiagram(finding)),
    finding.nodes.length > 0 && section("Why the nodes reject the pod", nodeDiagram(finding.nodes)),
    quotes.map(([who, words]) => words && element("blockquote", element("small", who), element("code", words))),
    (finding.fixes.length > 0 || finding.noFix) &&
      section("Verified fixes", finding.fixes.map(fixOf), finding.noFix && element("p", finding.noFix)),
    finding.advice.length > 0 && section("Advice, not verified", bullets(finding.advice)),
    finding.assumptions.length > 0 && section("Assumed", bullets(finding.assumptions)),
    others.length > 0 && section(`The same cause has ${count(others.length, "more victim")}`, victimLinks(others)),
    rule &&
      element(
        "details.rule",
        element("summary", `About ${finding.rule}: ${rule.title}`),
        [rule.finds, rule.hurts, rule.wayOut].map((text) => element("p", text)),
      ),
  ];
}

function victimLinks(others) {
  const links = others
    .slice(0, VICTIMS_SHOWN)
    .map((other) => Object.assign(element("a.tag", pathOf(other.victim)), { href: `#${other.id}` }));
  const rest = others.length - links.length;
  return element("p.tags", links, rest > 0 && element("span.muted", `and ${number(rest)} more`));
}

function fixOf(fix, index) {
  const patches = fix.patches.map((patch) =>
    element(
      "div.patch",
      element("div.bar", element("span", nameOf(patch)), patch.snippet && copyButton("Copy YAML", patch.snippet)),
      element("pre.diff", patch.diff.map(([mark, line]) => element(MARKS[mark], `${mark} ${line}\n`))),
      patch.command && element("div.bar.command", element("code", patch.command), copyButton("Copy command", patch.command)),
    ),
  );
  const summary = element("summary", element("b", `${index + 1}. `), fix.summary);
  return Object.assign(element("details.fix", summary, bullets(fix.caveats), patches), { open: index === 0 });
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
