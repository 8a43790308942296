waivers:
  - {namespace: waived, reason: It is accepted., expires: "2999-01-01T00:00:00Z"}
autoscaler:
  nodeGroups:
    - {name: batch, labels: {pool: batch}, maxNodes: 0, allocatable: {cpu: "1"}, taints: [{key: batch}]}
alerts:
  receivers:
    - {name: hook, urlFrom: {name: urls, key: hook}, immediate: true}
    - {name: manager, type: alertmanager, urlFrom: {name: urls, key: manager}}
