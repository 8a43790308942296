# Version 0.1.0 reports no unwaived finding under this policy in stored/upgrade/clusters/cordon.json.gz.
rules:
  include: [self-repulsion, unsatisfiable-spread, repelled-label]
  exclude: [unsatisfiable-spread]
waivers:
  - {rule: self-repulsion, name: ledger, reason: Two replicas are enough for now.}
  - {rule: "self-*", name: web, reason: More nodes are on order.}
  - {rule: repelled-label, reason: The label is being removed.}
