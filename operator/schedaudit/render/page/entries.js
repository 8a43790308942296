// This script indexes everything that the page can open: findings, shared root causes, culprits and nodes.

const groups = groupBy(report.findings, (finding) => finding.group);
const causes = new Map(
  Object.entries(report.causes).map(([group, cause]) => [Number(group), { ...cause, type: "cause", findings: groups.get(Number(group)) }]),
);
const entriesById = new Map();

function entryFor(id, fields) {
  if (!entriesById.has(id)) entriesById.set(id, { id, ...fields });
  return entriesById.get(id);
}

const nodeEntry = (name) => entryFor(`node/${name}`, { type: "node", name, findings: new Set() });

// Culprits whose names are hidden from a tenant cannot be told apart, so each has an entry of its own.
function culpritEntry(culprit, finding) {
  if (culprit.kind === "Node") return nodeEntry(culprit.name);
  const unique = culprit.name === "(hidden)" ? `${finding.id}/${finding.culprits.indexOf(culprit)}` : pathOf(culprit);
  return entryFor(`culprit/${culprit.kind}/${unique}`, { type: "culprit", object: culprit, roles: [] });
}

for (const cause of causes.values()) entriesById.set(cause.id, cause);
for (const finding of report.findings) {
  entriesById.set(finding.id, Object.assign(finding, { type: "finding" }));
  for (const culprit of finding.culprits) {
    const entry = culpritEntry(culprit, finding);
    if (entry.type === "node") entry.findings.add(finding);
    else entry.roles.push({ finding, culprit });
  }
  const names = [...finding.culprits.flatMap((culprit) => culprit.nodeNames), ...finding.nodes.flatMap((group) => group.names)];
  for (const name of names) nodeEntry(name).findings.add(finding);
}

// A link from an earlier report still works if the finding has another rule now, or the cause has one victim left.
for (const finding of report.findings) {
  const cause = causes.get(finding.group) ?? finding;
  const aliases = [...finding.formerIds.map((id) => [id, finding]), [finding.causeAddress, cause], [`cause-${finding.id}`, cause]];
  for (const [id, entry] of aliases) if (!entriesById.has(id)) entriesById.set(id, entry);
}
