// This script draws a culprit with the nodes that it excludes, and a node with the culprits that exclude it.

const ROLES_SHOWN = 50;

const victimLink = (finding) => linkTo(finding, "a", nameOf(finding.victim));
const culpritLink = (culprit, finding, ...content) => linkTo(culpritEntry(culprit, finding), "a", content.length ? content : nameOf(culprit));

function nodeLinks(names, total = names.length) {
  const links = names.map((name, index) => [index > 0 && ", ", linkTo(nodeEntry(name), "a.node-name", name)]);
  return [links, total > names.length && names.length > 0 && ` and ${number(total - names.length)} more`];
}

function victimCard(finding, ...content) {
  return element(`li.card.${statusOf(finding)}`, element("p.top", victimLink(finding), element("span.verdict", statusOf(finding))), content);
}

function cards(items, draw) {
  return [element("ul.cards", items.slice(0, ROLES_SHOWN).map(draw)), omitted(items.length - ROLES_SHOWN, "finding")];
}

function culpritDetail({ object, roles }) {
  const draw = ({ finding, culprit }) =>
    victimCard(
      finding,
      element("p", `The culprit ${culprit.detail || "blocks it"}.`),
      culprit.field && element("small", element("code", culprit.field)),
      culprit.nodes > 0
        ? element("p.excluded", `It excludes ${count(culprit.nodes, "node")}${culprit.nodeNames.length ? ": " : "."}`, nodeLinks(culprit.nodeNames, culprit.nodes))
        : element("p.muted", "It excludes no particular node."),
    );
  return [
    element("p.tags", element("span.tag", "Culprit"), element("span.muted", placeOf(object.location))),
    element("h2", element("span.muted", `${object.kind} `), pathOf(object)),
    section("Its victims, and the nodes that it excludes", cards(roles, draw)),
  ];
}

function nodeDetail({ name, findings }) {
  const draw = (finding) => {
    const culprits = finding.culprits.filter((culprit) => culprit.nodeNames.includes(name) || (culprit.kind === "Node" && culprit.name === name));
    const { reason, detail } = finding.nodes.find((group) => group.names.includes(name)) ?? {};
    const lines = culprits.map((culprit) => [culprit.kind === "Node" ? "The node" : culpritLink(culprit, finding), ` ${culprit.detail}`]);
    return victimCard(
      finding,
      bullets(lines) || element("p", detail ? `On the nodes that refuse for this reason: ${detail}` : "No culprit is listed for this node."),
      reason && element("small", reason === "fits" ? "The pod fits on this node." : `The scheduler's reason: ${reason}`),
    );
  };
  const isPartial = report.findings.some((finding) => finding.culprits.some((culprit) => culprit.nodes > culprit.nodeNames.length));
  return [
    element("p.tags", element("span.tag", "Node")),
    element("h2", element("span.muted", "Node "), name),
    section("The victims, and the culprits that keep them off this node", cards([...findings], draw)),
    isPartial && element("p.muted", "The report does not name all the nodes of every culprit, so more culprits may exclude this one."),
  ];
}
