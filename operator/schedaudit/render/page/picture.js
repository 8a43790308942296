// The two pictures of a finding: who is in the victim's way through what, and what each node answers.

const MOST_SQUARES = 240;
const COLORS = 8;

function conflictPicture(finding) {
  const { victim, culprits } = finding;
  const box = (role, ...content) => element(`div.box.${role}`, content);
  const branch = (role, content, twigs) => element(`div.branch.${role}`, box(role, content), element("div.twigs", twigs));
  const titled = (object) => [element("small", object.kind), element("b", pathOf(object))];

  const placeIn = (location) =>
    Object.assign(element("small", placeOf(location).split("/").pop()), { title: inert(placeOf(location)) });
  const culpritBox = (culprit) =>
    element(
      "div.branch.leaf",
      box(
        "culprit",
        titled(culprit),
        nameOf(culprit) === nameOf(victim) && element("small", "the victim itself"),
        culprit.nodes > 0 && element("small.closes", `closes ${count(culprit.nodes, "node")}`),
        culprit.location && placeIn(culprit.location),
      ),
    );
  const termBranch = (owners) => {
    const { detail, field } = owners[0];
    const steps = field.split(/(?=\.)|(?<=Scheduling)/).map((step) => [step, element("wbr")]);
    return branch("term", [element("span", detail || "is in the way"), field && element("code", steps)], owners.map(culpritBox));
  };
  const labelBranch = ([label, owners]) =>
    branch(
      "label",
      label ? element("code", label) : element("span.quiet", "no label"),
      [...groupBy(owners, (c) => `${c.detail}\n${c.field}`).values()].map(termBranch),
    );

  const missing = finding.missingPods > 0 && element("small.missing", `${count(finding.missingPods, "pod")} short`);
  const headings = ["Victim", "Label, taint or resource", "Term", "Culprit"];
  return element(
    `figure.conflict.${standing(finding)}`,
    element("div.columns", headings.map((heading) => element("span", heading))),
    branch("victim", [titled(victim), missing], [...groupBy(culprits, (c) => c.label)].map(labelBranch)),
    finding.moreCulprits > 0 && element("figcaption.quiet", `and ${count(finding.moreCulprits, "more culprit")}`),
  );
}

function nodePicture(groups) {
  const total = groups.reduce((sum, group) => sum + group.count, 0);
  const scale = Math.ceil(total / MOST_SQUARES);
  const color = (group, index) => (group.reason === "fits" ? "fits" : `why${index % COLORS}`);
  const squares = groups.map((group, index) =>
    Array.from({ length: Math.ceil(group.count / scale) }, (_, at) => {
      const name = scale === 1 && group.names[at] ? `${group.names[at]}: ` : "";
      return Object.assign(element(`i.square.${color(group, index)}`), { title: inert(name + group.reason) });
    }),
  );
  const legend = groups.map((group, index) =>
    element(
      "li",
      element(`i.square.${color(group, index)}`),
      element("b", number(group.count)),
      element(
        "div",
        element("span", group.reason),
        group.detail.split("; ").map((detail) => detail && element("small", detail)),
        element("small", some(group.names, group.count, 10)),
      ),
    ),
  );
  return element(
    scale === 1 && total <= 40 ? "figure.nodes.few" : "figure.nodes",
    element("div.squares", squares),
    scale > 1 && element("figcaption.quiet", `A square stands for up to ${scale} nodes.`),
    element("ul.legend", legend),
  );
}
