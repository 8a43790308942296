// This script draws a finding's two diagrams: what blocks the victim, and why each node rejects its pod.

const MAX_SQUARES = 240;
const COLORS = 8;
const NODE_NAMES = 4;

function conflictDiagram(finding) {
  const { victim, culprits } = finding;
  const box = (role, ...content) => element(`div.box.${role}`, content);
  const branch = (role, content, children) => element(`div.branch.${role}`, box(role, content), element("div.children", children));
  const titled = (object) => [element("small", object.kind), element("b", pathOf(object))];

  const placeIn = (location) =>
    Object.assign(element("small", placeOf(location).split("/").pop()), { title: printable(placeOf(location)) });
  const culpritBox = (culprit) =>
    element(
      "div.branch.leaf",
      box(
        "culprit",
        element("small", culprit.kind),
        element("b", culpritLink(culprit, finding, pathOf(culprit))),
        nameOf(culprit) === nameOf(victim) && element("small", "the victim itself"),
        culprit.nodes > 0 && culprit.kind !== "Node" && element("small.blocks", `blocks ${count(culprit.nodes, "node")}`, culprit.nodeNames.length > 0 && ": ", nodeLinks(culprit.nodeNames.slice(0, NODE_NAMES), culprit.nodes)),
        culprit.location && placeIn(culprit.location),
      ),
    );
  const nodesBox = (nodes) => {
    const names = nodeLinks(nodes.map((node) => node.name));
    return element("div.branch.leaf", box("culprit", element("small", "Nodes"), element("b", names)));
  };
  const termBranch = (owners) => {
    const { detail, field } = owners[0];
    const parts = field.split(/(?=\.)|(?<=Scheduling)/).map((step) => [step, element("wbr")]);
    const isNodes = owners.length > 1 && owners.every((owner) => owner.kind === "Node");
    const boxes = isNodes ? nodesBox(owners) : owners.map(culpritBox);
    return branch("term", [element("span", detail || "blocks the victim"), field && element("code", parts)], boxes);
  };
  const labelBranch = ([label, owners]) =>
    branch(
      "label",
      label ? element("code", label) : element("span.muted", "no label"),
      [...groupBy(owners, (c) => `${c.detail}\n${c.field}`).values()].map(termBranch),
    );

  const shortage = finding.stalledRollout ? "rollout stuck" : finding.missingPods > 0 && `${count(finding.missingPods, "pod")} short`;
  const missing = shortage && element("small.missing", shortage);
  const headings = ["Victim", "Label, taint or resource", "Term", "Culprit"];
  return element(
    `figure.conflict.${statusOf(finding)}`,
    element("div.columns", headings.map((heading) => element("span", heading))),
    branch("victim", [titled(victim), missing], [...groupBy(culprits, (c) => c.label)].map(labelBranch)),
    finding.moreCulprits > 0 && element("figcaption.muted", `and ${count(finding.moreCulprits, "more culprit")}`),
  );
}

function nodeDiagram(groups) {
  const total = groups.reduce((sum, group) => sum + group.count, 0);
  const scale = Math.ceil(total / MAX_SQUARES);
  const color = (group, index) => (group.reason === "fits" ? "fits" : `why${index % COLORS}`);
  const squares = groups.map((group, index) =>
    Array.from({ length: Math.ceil(group.count / scale) }, (_, at) => {
      const [name, classes] = [scale === 1 && group.names[at], `square.${color(group, index)}`];
      // The legend has the same links as text, so the squares stay out of the tab order.
      const square = name ? Object.assign(linkTo(nodeEntry(name), `a.${classes}`), { tabIndex: -1 }) : element(`i.${classes}`);
      return Object.assign(square, { title: printable(name ? `${name}: ${group.reason}` : group.reason) });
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
        group.detail && element("small", group.detail),
        element("small", nodeLinks(group.names, group.count)),
      ),
    ),
  );
  return element(
    scale === 1 && total <= 40 ? "figure.nodes.few" : "figure.nodes",
    element("div.squares", squares),
    scale > 1 && element("figcaption.muted", `A square stands for up to ${scale} nodes.`),
    element("ul.legend", legend),
  );
}
