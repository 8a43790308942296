# Generated from operator/schedaudit/api/ by `python -m scripts.generate_crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: auditpolicies.schedaudit.io
  labels:
    app.kubernetes.io/name: schedaudit
spec:
  group: schedaudit.io
  names:
    kind: AuditPolicy
    plural: auditpolicies
    singular: auditpolicy
    listKind: AuditPolicyList
    categories:
    - schedaudit
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Blocking
      type: integer
      jsonPath: .status.counts.blocking
    - name: Latent
      type: integer
      jsonPath: .status.counts.latent
    - name: Potential
      type: integer
      jsonPath: .status.counts.potential
    - name: Skipped
      type: integer
      jsonPath: .status.counts.skipped
    - name: Last audit
      type: date
      jsonPath: .status.lastAuditTime
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        type: object
        description: An AuditPolicy says what to audit and whom to notify. An empty spec audits everything.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name labels the reports, so it may have 63 characters at most
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The spec says what to audit and whom to notify. An empty spec audits everything with the defaults.
            properties:
              namespaces:
                description: namespaces selects the namespaces whose workloads are audited.
                properties:
                  include:
                    description: include lists names, or patterns with * and ?. If it is empty, all namespaces are included.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a namespace's name, or a pattern with * and ?
                        rule: self.matches('^[a-z0-9*?-]+$')
                    maxItems: 1000
                    type: array
                  exclude:
                    description: exclude lists names or patterns to leave out.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a namespace's name, or a pattern with * and ?
                        rule: self.matches('^[a-z0-9*?-]+$')
                    maxItems: 1000
                    type: array
                  selector:
                    description: selector must match the labels of the namespace.
                    properties:
                      matchLabels:
                        description: matchLabels lists labels that must be present with these values.
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        description: matchExpressions lists further conditions that must all hold.
                        items:
                          description: A requirement is one condition on a label.
                          properties:
                            key:
                              description: key is the label's key.
                              type: string
                            operator:
                              description: operator says how the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: values lists the values for In and NotIn.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        maxItems: 100
                        type: array
                    type: object
                    nullable: true
                type: object
              workloads:
                description: workloads selects the workloads that are audited.
                properties:
                  kinds:
                    description: kinds lists kinds, such as Deployment. If it is empty, all kinds are included.
                    items:
                      type: string
                    type: array
                  selector:
                    description: selector must match the labels of the workload object.
                    properties:
                      matchLabels:
                        description: matchLabels lists labels that must be present with these values.
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        description: matchExpressions lists further conditions that must all hold.
                        items:
                          description: A requirement is one condition on a label.
                          properties:
                            key:
                              description: key is the label's key.
                              type: string
                            operator:
                              description: operator says how the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: values lists the values for In and NotIn.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                        maxItems: 100
                        type: array
                    type: object
                    nullable: true
                type: object
              rules:
                description: rules selects the rules whose findings are reported.
                properties:
                  include:
                    description: include lists rule names. If it is empty, all rules are included.
                    items:
                      type: string
                      enum:
                      - all-in-one-place
                      - attach-limit
                      - autoscaler-blocked
                      - bootstrap-deadlock
                      - budget-blocks-drain
                      - circular-affinity
                      - claim-refused
                      - contradictory-affinity
                      - creation-refused
                      - csi-driver-missing
                      - dead-nodes-stall-rollout
                      - devices-in-use
                      - devices-unavailable
                      - disruption-forbidden
                      - evicted-first
                      - exclusive-volume
                      - fragmentation
                      - gate-not-lifted
                      - host-port-clash
                      - hpa-without-request
                      - immediate-binding
                      - limit-range
                      - millibyte-quantity
                      - missing-topology-key
                      - multi-attach
                      - namespace-node-selector
                      - new-nodes-unsuitable
                      - no-matching-device
                      - no-matching-node
                      - no-node-in-service
                      - no-partner
                      - node-label-lost
                      - node-lacks-feature
                      - node-name
                      - node-name-skips-binding
                      - partner-out-of-reach
                      - pod-on-dead-node
                      - pod-security
                      - pod-slots
                      - preempted
                      - priority-needs-quota
                      - quota-exceeded
                      - repelled-label
                      - request-raised
                      - request-too-large
                      - rollout-anti-affinity
                      - room-reserved
                      - selector-matches-nothing
                      - self-repulsion
                      - service-account-missing
                      - short-during-scenario
                      - spread-counts-others
                      - stale-pod
                      - stuck-terminating
                      - undeclared-host-port
                      - unexplained-pending
                      - unguarded-gpu-nodes
                      - unsatisfiable-spread
                      - untolerated-taint
                      - unusable-claim
                      - unusable-device-claim
                      - volume-blocks-surge
                      - volume-not-provisioned
                      - volume-out-of-reach
                      - webhook-unavailable
                    type: array
                  exclude:
                    description: exclude lists rule names to leave out.
                    items:
                      type: string
                      enum:
                      - all-in-one-place
                      - attach-limit
                      - autoscaler-blocked
                      - bootstrap-deadlock
                      - budget-blocks-drain
                      - circular-affinity
                      - claim-refused
                      - contradictory-affinity
                      - creation-refused
                      - csi-driver-missing
                      - dead-nodes-stall-rollout
                      - devices-in-use
                      - devices-unavailable
                      - disruption-forbidden
                      - evicted-first
                      - exclusive-volume
                      - fragmentation
                      - gate-not-lifted
                      - host-port-clash
                      - hpa-without-request
                      - immediate-binding
                      - limit-range
                      - millibyte-quantity
                      - missing-topology-key
                      - multi-attach
                      - namespace-node-selector
                      - new-nodes-unsuitable
                      - no-matching-device
                      - no-matching-node
                      - no-node-in-service
                      - no-partner
                      - node-label-lost
                      - node-lacks-feature
                      - node-name
                      - node-name-skips-binding
                      - partner-out-of-reach
                      - pod-on-dead-node
                      - pod-security
                      - pod-slots
                      - preempted
                      - priority-needs-quota
                      - quota-exceeded
                      - repelled-label
                      - request-raised
                      - request-too-large
                      - rollout-anti-affinity
                      - room-reserved
                      - selector-matches-nothing
                      - self-repulsion
                      - service-account-missing
                      - short-during-scenario
                      - spread-counts-others
                      - stale-pod
                      - stuck-terminating
                      - undeclared-host-port
                      - unexplained-pending
                      - unguarded-gpu-nodes
                      - unsatisfiable-spread
                      - untolerated-taint
                      - unusable-claim
                      - unusable-device-claim
                      - volume-blocks-surge
                      - volume-not-provisioned
                      - volume-out-of-reach
                      - webhook-unavailable
                    type: array
                  potential:
                    items:
                      type: string
                      enum:
                      - '*'
                      - all-in-one-place
                      - attach-limit
                      - autoscaler-blocked
                      - bootstrap-deadlock
                      - budget-blocks-drain
                      - circular-affinity
                      - claim-refused
                      - contradictory-affinity
                      - creation-refused
                      - csi-driver-missing
                      - dead-nodes-stall-rollout
                      - devices-in-use
                      - devices-unavailable
                      - disruption-forbidden
                      - evicted-first
                      - exclusive-volume
                      - fragmentation
                      - gate-not-lifted
                      - host-port-clash
                      - hpa-without-request
                      - immediate-binding
                      - limit-range
                      - millibyte-quantity
                      - missing-topology-key
                      - multi-attach
                      - namespace-node-selector
                      - new-nodes-unsuitable
                      - no-matching-device
                      - no-matching-node
                      - no-node-in-service
                      - no-partner
                      - node-label-lost
                      - node-lacks-feature
                      - node-name
                      - node-name-skips-binding
                      - partner-out-of-reach
                      - pod-on-dead-node
                      - pod-security
                      - pod-slots
                      - preempted
                      - priority-needs-quota
                      - quota-exceeded
                      - repelled-label
                      - request-raised
                      - request-too-large
                      - rollout-anti-affinity
                      - room-reserved
                      - selector-matches-nothing
                      - self-repulsion
                      - service-account-missing
                      - short-during-scenario
                      - spread-counts-others
                      - stale-pod
                      - stuck-terminating
                      - undeclared-host-port
                      - unexplained-pending
                      - unguarded-gpu-nodes
                      - unsatisfiable-spread
                      - untolerated-taint
                      - unusable-claim
                      - unusable-device-claim
                      - volume-blocks-surge
                      - volume-not-provisioned
                      - volume-out-of-reach
                      - webhook-unavailable
                    type: array
                    nullable: true
                    description: potential lists the rules whose Potential findings are reported, or "*" for all. If it is
                      unset, the operator reports repelled-label and the CLI reports all.
                type: object
              triggers:
                description: triggers lists the events to simulate. `now` is always included.
                items:
                  enum:
                  - now
                  - restart
                  - rollout
                  - scale
                  - drain
                  - zone-loss
                  type: string
                type: array
              waivers:
                description: waivers lists the findings that are accepted.
                items:
                  description: A waiver accepts a finding. The finding stays visible, but causes no event, alert or failing
                    exit status.
                  properties:
                    reason:
                      description: reason says why the finding is accepted.
                      minLength: 1
                      type: string
                    rule:
                      description: rule is the rule's name, or a pattern.
                      type: string
                    kind:
                      description: kind is the victim's kind, or a pattern.
                      type: string
                    namespace:
                      description: namespace is the victim's namespace, or a pattern.
                      type: string
                    name:
                      description: name is the victim's name, or a pattern.
                      type: string
                    expires:
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z
                        rule: self.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([Tt ][0-9:.]{5,18}([Zz]|[+-][0-9:]{5})?)?$')
                      nullable: true
                      description: 'expires is when the waiver ends: a time such as 2030-01-31T12:00:00Z, or a date, meaning
                        00:00 UTC.'
                  required:
                  - reason
                  type: object
                maxItems: 5000
                type: array
              allowWaiverAnnotations:
                description: allowWaiverAnnotations lets a workload waive its own findings with the annotation schedaudit.io/waive.
                type: boolean
              suggestFixes:
                description: suggestFixes turns on the search for verified fixes.
                type: boolean
              schedulerConfiguration:
                type: object
                nullable: true
                description: schedulerConfiguration is the cluster's KubeSchedulerConfiguration, if it differs from the default.
                x-kubernetes-preserve-unknown-fields: true
              autoscaler:
                description: autoscaler describes what can add nodes to the cluster.
                properties:
                  detect:
                    description: detect recognises Cluster Autoscaler, Karpenter and GKE's provisioning from the cluster's
                      own objects.
                    type: boolean
                  statusNamespace:
                    description: statusNamespace is the only namespace in which Cluster Autoscaler's status ConfigMap is trusted.
                      By default, it is kube-system or, if that has none, any namespace.
                    type: string
                  nodeGroups:
                    description: nodeGroups declares groups that cannot be detected, such as those scaled to zero.
                    items:
                      description: An autoscaler can add nodes to this group.
                      properties:
                        name:
                          description: name identifies the group in findings.
                          type: string
                        labels:
                          description: labels are the labels of the group's nodes. An existing node that has all of them is
                            a member.
                          type: object
                          additionalProperties:
                            type: string
                        maxNodes:
                          minimum: 0
                          type: integer
                          nullable: true
                          description: maxNodes is the group's maximum size. If it is unset, the group has no maximum.
                        allocatable:
                          description: allocatable lists a new node's resources. Set it if the group can be empty; otherwise
                            a member is copied.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minimum: 0
                            pattern: ^\s*([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3})?\s*$
                        taints:
                          description: taints are the taints of a new node, if the group has no member to copy.
                          items:
                            description: New nodes carry this taint.
                            properties:
                              key:
                                description: key is the taint's key.
                                type: string
                              value:
                                description: value is the taint's value.
                                type: string
                              effect:
                                description: effect is the taint's effect.
                                enum:
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                            required:
                            - key
                            type: object
                          type: array
                        zones:
                          description: zones lists the zones in which the group can add nodes, besides those of its members.
                          items:
                            type: string
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                type: object
              scenarios:
                description: scenarios are played by the operator before each scheduled digest, on request, and when the policy
                  changes.
                items:
                  description: The operator plays this scenario on the policy's schedule, and on request.
                  properties:
                    name:
                      description: name identifies the scenario in the status, in reports, in metrics and in alerts.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    steps:
                      description: steps are played in order.
                      items:
                        description: A step has exactly one of these fields.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          replaceNodes:
                            description: replaceNodes replaces nodes, as an upgrade does.
                            properties:
                              names:
                                description: names lists the nodes.
                                items:
                                  type: string
                                maxItems: 5000
                                type: array
                              selector:
                                description: selector must match the labels of the nodes. An empty selector matches every
                                  node.
                                properties:
                                  matchLabels:
                                    description: matchLabels lists labels that must be present with these values.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  matchExpressions:
                                    description: matchExpressions lists further conditions that must all hold.
                                    items:
                                      description: A requirement is one condition on a label.
                                      properties:
                                        key:
                                          description: key is the label's key.
                                          type: string
                                        operator:
                                          description: operator says how the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: values lists the values for In and NotIn.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values; Exists and DoesNotExist take none
                                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                          > 0)
                                    maxItems: 100
                                    type: array
                                type: object
                                nullable: true
                              procedure:
                                type: string
                                nullable: true
                                description: procedure gives a provider's defaults for maxSurge, maxUnavailable, cordon, order
                                  and whenBlocked.
                                pattern: ^(kubectl|eks|eks-minimal|gke|gke-blue-green|aks|aks-blue-green|kops|cluster-api|karpenter)$
                              maxSurge:
                                x-kubernetes-int-or-string: true
                                minimum: 0
                                pattern: ^[0-9]{1,6}%?$
                                nullable: true
                                description: maxSurge is how many new nodes are added before their old ones are drained. A
                                  percentage rounds up.
                              maxUnavailable:
                                x-kubernetes-int-or-string: true
                                minimum: 0
                                pattern: ^[0-9]{1,6}%?$
                                nullable: true
                                description: maxUnavailable is how many old nodes are deleted before their new ones come.
                                  A percentage rounds down.
                              cordon:
                                type: string
                                nullable: true
                                description: cordon is batch if a node is cordoned just before its drain, and all if every
                                  old node is at the start.
                                pattern: ^(batch|all)$
                              order:
                                type: string
                                nullable: true
                                description: order is any if it is not known, name for the string order of the names, and
                                  listed for the order of `names`.
                                pattern: ^(any|name|listed)$
                              whenBlocked:
                                type: string
                                nullable: true
                                description: 'whenBlocked says what follows a drain that cannot finish: it waits for ever,
                                  fails, or deletes pods by force.'
                                pattern: ^(wait|fail|force)$
                              with:
                                description: with says how the new nodes differ from the old ones.
                                properties:
                                  labels:
                                    description: labels are set on the new node. The value null removes a label.
                                    type: object
                                    x-kubernetes-validations:
                                    - message: labels is empty; kubectl apply drops null values, so list the labels to remove
                                        in removeLabels
                                      rule: size(self) > 0
                                    additionalProperties:
                                      type: string
                                      nullable: true
                                  removeLabels:
                                    description: removeLabels lists labels to remove. Use it in an AuditPolicy, since `kubectl
                                      apply` drops null values.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  taints:
                                    items:
                                      description: New nodes carry this taint.
                                      properties:
                                        key:
                                          description: key is the taint's key.
                                          type: string
                                        value:
                                          description: value is the taint's value.
                                          type: string
                                        effect:
                                          description: effect is the taint's effect.
                                          enum:
                                          - NoSchedule
                                          - PreferNoSchedule
                                          - NoExecute
                                          type: string
                                      required:
                                      - key
                                      type: object
                                    maxItems: 100
                                    type: array
                                    nullable: true
                                    description: taints replaces the list of taints.
                                  allocatable:
                                    description: allocatable sets these resources, and leaves the others as they are.
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                      minimum: 0
                                      pattern: ^\s*([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3})?\s*$
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give either names or a selector
                              rule: has(self.names) != has(self.selector)
                            nullable: true
                          removeNodes:
                            description: removeNodes cordons all the nodes, and then drains and deletes each in turn.
                            properties:
                              names:
                                description: names lists the nodes.
                                items:
                                  type: string
                                maxItems: 5000
                                type: array
                              selector:
                                description: selector must match the labels of the nodes. An empty selector matches every
                                  node.
                                properties:
                                  matchLabels:
                                    description: matchLabels lists labels that must be present with these values.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  matchExpressions:
                                    description: matchExpressions lists further conditions that must all hold.
                                    items:
                                      description: A requirement is one condition on a label.
                                      properties:
                                        key:
                                          description: key is the label's key.
                                          type: string
                                        operator:
                                          description: operator says how the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: values lists the values for In and NotIn.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values; Exists and DoesNotExist take none
                                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                          > 0)
                                    maxItems: 100
                                    type: array
                                type: object
                                nullable: true
                            type: object
                            x-kubernetes-validations:
                            - message: give either names or a selector
                              rule: has(self.names) != has(self.selector)
                            nullable: true
                          failNodes:
                            description: failNodes makes the nodes unreachable, without a drain.
                            properties:
                              names:
                                description: names lists the nodes.
                                items:
                                  type: string
                                maxItems: 5000
                                type: array
                              selector:
                                description: selector must match the labels of the nodes. An empty selector matches every
                                  node.
                                properties:
                                  matchLabels:
                                    description: matchLabels lists labels that must be present with these values.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  matchExpressions:
                                    description: matchExpressions lists further conditions that must all hold.
                                    items:
                                      description: A requirement is one condition on a label.
                                      properties:
                                        key:
                                          description: key is the label's key.
                                          type: string
                                        operator:
                                          description: operator says how the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: values lists the values for In and NotIn.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values; Exists and DoesNotExist take none
                                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                          > 0)
                                    maxItems: 100
                                    type: array
                                type: object
                                nullable: true
                            type: object
                            x-kubernetes-validations:
                            - message: give either names or a selector
                              rule: has(self.names) != has(self.selector)
                            nullable: true
                          addNodes:
                            description: addNodes adds copies of a node.
                            properties:
                              like:
                                description: like names the node of which they are copies.
                                type: string
                              count:
                                description: count is the number of nodes.
                                maximum: 5000
                                minimum: 1
                                type: integer
                              with:
                                description: with says how they differ from that node.
                                properties:
                                  labels:
                                    description: labels are set on the new node. The value null removes a label.
                                    type: object
                                    x-kubernetes-validations:
                                    - message: labels is empty; kubectl apply drops null values, so list the labels to remove
                                        in removeLabels
                                      rule: size(self) > 0
                                    additionalProperties:
                                      type: string
                                      nullable: true
                                  removeLabels:
                                    description: removeLabels lists labels to remove. Use it in an AuditPolicy, since `kubectl
                                      apply` drops null values.
                                    items:
                                      type: string
                                    maxItems: 100
                                    type: array
                                  taints:
                                    items:
                                      description: New nodes carry this taint.
                                      properties:
                                        key:
                                          description: key is the taint's key.
                                          type: string
                                        value:
                                          description: value is the taint's value.
                                          type: string
                                        effect:
                                          description: effect is the taint's effect.
                                          enum:
                                          - NoSchedule
                                          - PreferNoSchedule
                                          - NoExecute
                                          type: string
                                      required:
                                      - key
                                      type: object
                                    maxItems: 100
                                    type: array
                                    nullable: true
                                    description: taints replaces the list of taints.
                                  allocatable:
                                    description: allocatable sets these resources, and leaves the others as they are.
                                    type: object
                                    additionalProperties:
                                      x-kubernetes-int-or-string: true
                                      minimum: 0
                                      pattern: ^\s*([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3})?\s*$
                                type: object
                            required:
                            - like
                            type: object
                            nullable: true
                          scale:
                            description: scale changes the replicas of workloads.
                            properties:
                              namespaces:
                                description: namespaces lists names, or patterns with * and ?. If it is empty, all namespaces
                                  are included.
                                items:
                                  maxLength: 63
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a namespace's name, or a pattern with * and ?
                                    rule: self.matches('^[a-z0-9*?-]+$')
                                maxItems: 50
                                type: array
                              selector:
                                description: selector must match the labels of the workload object.
                                properties:
                                  matchLabels:
                                    description: matchLabels lists labels that must be present with these values.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  matchExpressions:
                                    description: matchExpressions lists further conditions that must all hold.
                                    items:
                                      description: A requirement is one condition on a label.
                                      properties:
                                        key:
                                          description: key is the label's key.
                                          type: string
                                        operator:
                                          description: operator says how the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: values lists the values for In and NotIn.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values; Exists and DoesNotExist take none
                                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                          > 0)
                                    maxItems: 100
                                    type: array
                                type: object
                                nullable: true
                              to:
                                x-kubernetes-int-or-string: true
                                description: to is max for the maximum of each workload's autoscaler, a number of replicas,
                                  or a percentage of them.
                                minimum: 0
                                pattern: ^(max|[0-9]{1,6}%?)$
                            type: object
                            nullable: true
                        type: object
                      maxItems: 20
                      minItems: 1
                      type: array
                  required:
                  - name
                  - steps
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              gracePeriod:
                description: gracePeriod is how long a finding must last, or be gone, before events and alerts say so. Reports
                  do not wait.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 5m or 1h30m
                  rule: self.matches('^(0|(([0-9]{1,6}(?:[.][0-9]+)?)(ms|s|m|h|d))+)$')
              alerts:
                description: alerts decides when and where digests are sent.
                properties:
                  schedule:
                    description: schedule is a cron expression of five fields that says when the digest is sent.
                    maxLength: 200
                    type: string
                    x-kubernetes-validations:
                    - message: must be a cron expression of five fields, such as "0 2 * * *"
                      rule: self.matches('^\\s*([-0-9*,/]+\\s+){2}([-0-9A-Za-z*,/#]+\\s+){2}[-0-9A-Za-z*,/#]+\\s*$')
                  timeZone:
                    description: timeZone is the IANA time zone of the schedule.
                    maxLength: 64
                    type: string
                  clusterName:
                    description: clusterName names this cluster in alerts. It defaults to the name that the operator was given
                      or detected.
                    maxLength: 100
                    type: string
                  receivers:
                    description: receivers lists the destinations of alerts.
                    items:
                      description: A receiver is a destination for alerts.
                      properties:
                        name:
                          description: name identifies the receiver in conditions and logs. A renamed receiver starts again
                            from a baseline.
                          maxLength: 63
                          minLength: 1
                          type: string
                        type:
                          description: type selects the protocol. webhook posts JSON. alertmanager keeps one alert firing
                            per victim, regardless of the schedule. apprise sends text to Slack, Teams, mail, DingTalk, Feishu
                            or any other Apprise URL.
                          enum:
                          - webhook
                          - alertmanager
                          - apprise
                          type: string
                        urlFrom:
                          description: urlFrom refers to the Secret key that holds the receiver's URL.
                          properties:
                            name:
                              description: name is the name of the Secret.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            key:
                              description: key is the key within the Secret.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        authorizationFrom:
                          description: authorizationFrom refers to the Secret key that holds an Authorization header for a
                            webhook or Alertmanager.
                          properties:
                            name:
                              description: name is the name of the Secret.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            key:
                              description: key is the key within the Secret.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          nullable: true
                        namespaceSelector:
                          description: namespaceSelector limits alerts to victims in matching namespaces. If it is unset,
                            all namespaces match.
                          properties:
                            matchLabels:
                              description: matchLabels lists labels that must be present with these values.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: matchExpressions lists further conditions that must all hold.
                              items:
                                description: A requirement is one condition on a label.
                                properties:
                                  key:
                                    description: key is the label's key.
                                    type: string
                                  operator:
                                    description: operator says how the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: values lists the values for In and NotIn.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 100
                              type: array
                          type: object
                          nullable: true
                        verdicts:
                          description: verdicts lists the verdicts to send. If it is empty, all are sent.
                          items:
                            enum:
                            - Blocking
                            - Latent
                            - Potential
                            type: string
                          type: array
                        immediate:
                          description: immediate also sends a new, certain Blocking finding when its grace period ends, ahead
                            of the digest.
                          type: boolean
                        sendEmpty:
                          description: sendEmpty sends a scheduled digest even if it is empty. First and requested digests
                            are always sent.
                          type: boolean
                      required:
                      - name
                      - urlFrom
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              admission:
                description: admission decides what the admission webhook does.
                properties:
                  mode:
                    description: mode is Warn to admit the change with a warning, or Deny to reject it if it adds a certain
                      Blocking or Latent finding that is not waived.
                    enum:
                    - Warn
                    - Deny
                    type: string
                type: object
              hideOtherNamespaces:
                description: hideOtherNamespaces omits the names of objects in other namespaces from reports, events and admission
                  warnings.
                type: boolean
              reports:
                description: reports limits the number and size of AuditReports.
                properties:
                  maxCount:
                    description: maxCount limits the number of this policy's AuditReports. The namespaces share them evenly,
                      and each namespace's worst victims are kept.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxBytes:
                    description: maxBytes limits the size of one report's status, measured as JSON.
                    maximum: 1000000
                    minimum: 4096
                    type: integer
                type: object
            type: object
          status:
            description: The status records what the operator last did for this policy.
            properties:
              observedGeneration:
                description: observedGeneration is the generation of the spec that this status describes.
                type: integer
              conditions:
                description: conditions describe the policy's state.
                items:
                  description: A condition describes one aspect of the policy's state.
                  properties:
                    type:
                      description: type is Ready, MirrorSynced, ReportsComplete, AlertsDelivered or OpenReportsWritten. True
                        is healthy.
                      type: string
                    status:
                      description: status says whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: reason gives the cause as one CamelCase word.
                      type: string
                    message:
                      description: message explains the cause to a person.
                      type: string
                    lastTransitionTime:
                      description: lastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation of the spec that the condition describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastAuditTime:
                format: date-time
                type: string
                nullable: true
                description: lastAuditTime is when the cluster was last audited. It may lag by a minute, to reduce writes
                  to etcd.
              lastDigestTime:
                format: date-time
                type: string
                nullable: true
                description: lastDigestTime is when a digest was last sent.
              lastHandledRequest:
                type: string
                nullable: true
                description: lastHandledRequest is the last value of the annotation schedaudit.io/audit-now that led to an
                  audit.
              counts:
                description: counts summarises the last audit.
                properties:
                  blocking:
                    description: blocking counts the Blocking findings that are not waived.
                    type: integer
                  latent:
                    description: latent counts the Latent findings that are not waived.
                    type: integer
                  potential:
                    description: potential counts the Potential findings that are not waived.
                    type: integer
                  waived:
                    description: waived counts the waived findings.
                    type: integer
                  workloads:
                    description: workloads counts the workloads that the policy selects.
                    type: integer
                  judged:
                    description: judged counts the workloads that were audited.
                    type: integer
                  skipped:
                    description: skipped counts the workloads that could not be audited.
                    type: integer
                  waiting:
                    description: waiting counts the pods that are Pending, refused or stuck, and that cause no finding.
                    type: integer
                  reports:
                    description: reports counts the victims that have an AuditReport.
                    type: integer
                  omittedReports:
                    description: omittedReports counts the victims that have no AuditReport because of spec.reports.maxCount.
                    type: integer
                type: object
                nullable: true
              scenarios:
                description: scenarios holds the last result of each scenario in the spec.
                items:
                  description: This is the result of one of the policy's scenarios.
                  properties:
                    name:
                      description: name is the scenario's name.
                      type: string
                    outcome:
                      description: outcome is Unknown if the scenario could not be played.
                      enum:
                      - Completes
                      - MayFail
                      - Fails
                      - Unknown
                      type: string
                    summary:
                      description: summary says where the scenario stops and why, or why it could not be played.
                      type: string
                    findings:
                      description: findings counts its Latent findings that are not waived. A scenario that completes can
                        delete pods by force.
                      type: integer
                    warnings:
                      description: warnings lists the first 5 things that limit the result, such as a label that none of the
                        nodes has.
                      items:
                        type: string
                      type: array
                    lastRunTime:
                      description: lastRunTime is when the scenario last began to be played.
                      format: date-time
                      type: string
                  required:
                  - name
                  - outcome
                  - summary
                  - lastRunTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              skipped:
                description: skipped lists the first 20 workloads that could not be audited, entirely or for one trigger.
                items:
                  description: A workload, or one of its triggers, could not be judged.
                  properties:
                    subject:
                      description: The workload.
                      properties:
                        kind:
                          description: kind is the object's kind.
                          type: string
                        namespace:
                          description: namespace is the object's namespace. It is empty for a cluster-scoped object.
                          type: string
                        name:
                          description: name is the object's name.
                          type: string
                        group:
                          description: group is the object's API group. It is empty for the core group.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    reason:
                      description: Why it could not be judged.
                      type: string
                    trigger:
                      type: string
                      nullable: true
                      description: This is set if only this trigger was skipped, and the workload was otherwise judged.
                  required:
                  - subject
                  - reason
                  type: object
                type: array
              waiting:
                description: waiting lists the first 20 reasons for which a workload's pods wait without causing a finding.
                items:
                  description: Some pods of a workload are not running, for a reason that is deliberate, expected to pass,
                    or not judged.
                  properties:
                    subject:
                      description: The workload.
                      properties:
                        kind:
                          description: kind is the object's kind.
                          type: string
                        namespace:
                          description: namespace is the object's namespace. It is empty for a cluster-scoped object.
                          type: string
                        name:
                          description: name is the object's name.
                          type: string
                        group:
                          description: group is the object's API group. It is empty for the core group.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    pods:
                      description: How many of its pods wait for this reason.
                      type: integer
                    reason:
                      description: What they wait for.
                      type: string
                  required:
                  - subject
                  - pods
                  - reason
                  type: object
                type: array
              incompleteNamespaces:
                description: incompleteNamespaces lists the first 100 namespaces in which a report is refused, or omitted
                  for maxCount.
                items:
                  type: string
                type: array
              warnings:
                description: warnings lists the first 20 problems that limit the audit as a whole.
                items:
                  type: string
                type: array
            type: object
