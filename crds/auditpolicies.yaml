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
        description: Says what schedaudit audits, and whom it tells. An empty spec audits everything.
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
            description: What to audit, and whom to tell. An empty spec audits everything, with defaults.
            properties:
              namespaces:
                description: The namespaces whose workloads are judged.
                properties:
                  include:
                    description: Names, or patterns with * and ?. Empty means all.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a namespace's name, or a pattern with * and ?
                        rule: self.matches('^[a-z0-9*?-]+$')
                    maxItems: 1000
                    type: array
                  exclude:
                    description: Names or patterns to leave out.
                    items:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a namespace's name, or a pattern with * and ?
                        rule: self.matches('^[a-z0-9*?-]+$')
                    maxItems: 1000
                    type: array
                  selector:
                    description: Labels that a namespace must carry.
                    properties:
                      matchLabels:
                        description: Labels that must be present with these values.
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        description: Further conditions.
                        items:
                          description: One condition on a label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values, for In and NotIn.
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
                description: The workloads that are judged.
                properties:
                  kinds:
                    description: Kinds, such as Deployment. Empty means all.
                    items:
                      type: string
                    type: array
                  selector:
                    description: Labels that the workload object must carry.
                    properties:
                      matchLabels:
                        description: Labels that must be present with these values.
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        description: Further conditions.
                        items:
                          description: One condition on a label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: The values, for In and NotIn.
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
                description: The rules whose findings are reported.
                properties:
                  include:
                    description: Rule names. Empty means all.
                    items:
                      type: string
                      enum:
                      - all-in-one-place
                      - attach-limit
                      - budget-blocks-drain
                      - circular-affinity
                      - contradictory-affinity
                      - creation-refused
                      - evicted-first
                      - exclusive-volume
                      - fragmentation
                      - host-port-clash
                      - hpa-without-request
                      - limit-range
                      - missing-topology-key
                      - no-matching-node
                      - no-node-in-service
                      - no-partner
                      - node-name
                      - partner-out-of-reach
                      - pod-slots
                      - preempted
                      - quota-exceeded
                      - repelled-label
                      - request-too-large
                      - room-reserved
                      - selector-matches-nothing
                      - self-repulsion
                      - spread-counts-others
                      - undeclared-host-port
                      - unexplained-pending
                      - unguarded-gpu-nodes
                      - unsatisfiable-spread
                      - untolerated-taint
                      - unusable-claim
                      - volume-blocks-surge
                      - volume-out-of-reach
                    type: array
                  exclude:
                    description: Rule names to leave out.
                    items:
                      type: string
                      enum:
                      - all-in-one-place
                      - attach-limit
                      - budget-blocks-drain
                      - circular-affinity
                      - contradictory-affinity
                      - creation-refused
                      - evicted-first
                      - exclusive-volume
                      - fragmentation
                      - host-port-clash
                      - hpa-without-request
                      - limit-range
                      - missing-topology-key
                      - no-matching-node
                      - no-node-in-service
                      - no-partner
                      - node-name
                      - partner-out-of-reach
                      - pod-slots
                      - preempted
                      - quota-exceeded
                      - repelled-label
                      - request-too-large
                      - room-reserved
                      - selector-matches-nothing
                      - self-repulsion
                      - spread-counts-others
                      - undeclared-host-port
                      - unexplained-pending
                      - unguarded-gpu-nodes
                      - unsatisfiable-spread
                      - untolerated-taint
                      - unusable-claim
                      - volume-blocks-surge
                      - volume-out-of-reach
                    type: array
                  potential:
                    items:
                      type: string
                      enum:
                      - '*'
                      - all-in-one-place
                      - attach-limit
                      - budget-blocks-drain
                      - circular-affinity
                      - contradictory-affinity
                      - creation-refused
                      - evicted-first
                      - exclusive-volume
                      - fragmentation
                      - host-port-clash
                      - hpa-without-request
                      - limit-range
                      - missing-topology-key
                      - no-matching-node
                      - no-node-in-service
                      - no-partner
                      - node-name
                      - partner-out-of-reach
                      - pod-slots
                      - preempted
                      - quota-exceeded
                      - repelled-label
                      - request-too-large
                      - room-reserved
                      - selector-matches-nothing
                      - self-repulsion
                      - spread-counts-others
                      - undeclared-host-port
                      - unexplained-pending
                      - unguarded-gpu-nodes
                      - unsatisfiable-spread
                      - untolerated-taint
                      - unusable-claim
                      - volume-blocks-surge
                      - volume-out-of-reach
                    type: array
                    nullable: true
                    description: The rules whose Potential findings are reported, or "*". Unset, the operator reports repelled-label
                      and the CLI reports all.
                type: object
              triggers:
                description: The events to rehearse. `now` always is.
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
                description: Accepted findings.
                items:
                  description: An accepted finding. It stays visible, but raises no event, alert or exit status.
                  properties:
                    reason:
                      description: Why the finding is accepted.
                      minLength: 1
                      type: string
                    rule:
                      description: The rule's name, or a pattern.
                      type: string
                    kind:
                      description: The victim's kind, or a pattern.
                      type: string
                    namespace:
                      description: The victim's namespace, or a pattern.
                      type: string
                    name:
                      description: The victim's name, or a pattern.
                      type: string
                    expires:
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - message: must be a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z
                        rule: self.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([Tt ][0-9:.]{5,18}([Zz]|[+-][0-9:]{5})?)?$')
                      nullable: true
                      description: 'When the waiver ends: a time such as 2030-01-31T12:00:00Z, or a date, which stands for
                        its start in UTC.'
                  required:
                  - reason
                  type: object
                maxItems: 5000
                type: array
              allowWaiverAnnotations:
                description: Whether a workload may waive its own findings with the annotation schedaudit.io/waive.
                type: boolean
              suggestFixes:
                description: Whether to look for verified fixes.
                type: boolean
              schedulerConfiguration:
                type: object
                nullable: true
                description: The cluster's KubeSchedulerConfiguration, where it is not the default one.
                x-kubernetes-preserve-unknown-fields: true
              autoscaler:
                description: What can add nodes.
                properties:
                  detect:
                    description: Whether to recognise Cluster Autoscaler and Karpenter from the cluster's own objects.
                    type: boolean
                  nodeGroups:
                    description: Groups that cannot be recognised, such as those scaled to zero.
                    items:
                      description: A group of nodes that an autoscaler can grow.
                      properties:
                        name:
                          description: The group's name, for findings.
                          type: string
                        labels:
                          description: The labels of its nodes. Existing nodes that carry them all are its members.
                          type: object
                          additionalProperties:
                            type: string
                        maxNodes:
                          minimum: 0
                          type: integer
                          nullable: true
                          description: Its ceiling. Unset means none.
                        allocatable:
                          description: What a new node offers. Needed where the group can be empty; otherwise a member is
                            copied.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            minimum: 0
                            pattern: ^\s*([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40}))([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3})?\s*$
                        taints:
                          description: The taints of a new node, where there is no member to copy.
                          items:
                            description: A taint of new nodes.
                            properties:
                              key:
                                description: The taint's key.
                                type: string
                              value:
                                description: The taint's value.
                                type: string
                              effect:
                                description: The taint's effect.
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
                          description: The zones in which it can add nodes, besides those of its members.
                          items:
                            type: string
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                type: object
              gracePeriod:
                description: How long a finding must last, or be gone, before events and alerts say so. Reports do not wait.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 5m or 1h30m
                  rule: self.matches('^(0|(([0-9]{1,6}(?:[.][0-9]+)?)(ms|s|m|h|d))+)$')
              alerts:
                description: When and where digests are sent.
                properties:
                  schedule:
                    description: When the digest is sent, as a cron expression of five fields.
                    maxLength: 200
                    type: string
                    x-kubernetes-validations:
                    - message: must be a cron expression of five fields, such as "0 2 * * *"
                      rule: self.matches('^\\s*([-0-9*,/]+\\s+){2}([-0-9A-Za-z*,/#]+\\s+){2}[-0-9A-Za-z*,/#]+\\s*$')
                  timeZone:
                    description: The IANA time zone of the schedule.
                    maxLength: 64
                    type: string
                  clusterName:
                    description: What alerts call this cluster. Unset, they use the name that the operator was given, or has
                      found.
                    maxLength: 100
                    type: string
                  receivers:
                    description: Where alerts go.
                    items:
                      description: Somewhere to send alerts.
                      properties:
                        name:
                          description: Names the receiver in conditions and logs. A renamed receiver starts again from a baseline.
                          maxLength: 63
                          minLength: 1
                          type: string
                        type:
                          description: webhook posts JSON. alertmanager keeps one alert firing per victim, whatever the schedule.
                            apprise sends text to Slack, Teams, mail, DingTalk, Feishu and whatever else an Apprise URL can
                            name.
                          enum:
                          - webhook
                          - alertmanager
                          - apprise
                          type: string
                        urlFrom:
                          description: Where the receiver's URL is kept.
                          properties:
                            name:
                              description: The Secret's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            key:
                              description: The key within the Secret.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        authorizationFrom:
                          description: Where the value of an Authorization header is kept, for a webhook or Alertmanager.
                          properties:
                            name:
                              description: The Secret's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            key:
                              description: The key within the Secret.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          nullable: true
                        namespaceSelector:
                          description: Labels that a victim's namespace must carry. Unset means all namespaces.
                          properties:
                            matchLabels:
                              description: Labels that must be present with these values.
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              description: Further conditions.
                              items:
                                description: One condition on a label.
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for In and NotIn.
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
                          description: The verdicts to send. Empty means all.
                          items:
                            enum:
                            - Blocking
                            - Latent
                            - Potential
                            type: string
                          type: array
                        immediate:
                          description: Whether a new, certain Blocking finding is also sent at once, without waiting for the
                            digest.
                          type: boolean
                        sendEmpty:
                          description: Whether a scheduled digest is sent when it has nothing to say. The first one, and a
                            requested one, always is.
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
                description: What the admission webhook does.
                properties:
                  mode:
                    description: Warn admits the change with a warning. Deny refuses it, if the finding is certain and not
                      waived.
                    enum:
                    - Warn
                    - Deny
                    type: string
                type: object
              hideOtherNamespaces:
                description: Whether reports and events leave out the names of objects in other namespaces.
                type: boolean
              reports:
                description: Bounds on the number and size of AuditReports.
                properties:
                  maxCount:
                    description: The most AuditReports that this policy keeps. The victims with the worst findings come first.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxBytes:
                    description: The largest size of one report's status, as JSON.
                    maximum: 1000000
                    minimum: 4096
                    type: integer
                type: object
            type: object
          status:
            description: What the operator last did for this policy.
            properties:
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
              conditions:
                description: The policy's state.
                items:
                  description: One aspect of the policy's state.
                  properties:
                    type:
                      description: Ready, MirrorSynced, ReportsComplete or AlertsDelivered. True is always the healthy value.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition is about.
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
                description: When the cluster was last audited. It may lag by a minute, to spare etcd.
              lastDigestTime:
                format: date-time
                type: string
                nullable: true
                description: When a digest was last sent.
              lastHandledRequest:
                type: string
                nullable: true
                description: The value of the annotation schedaudit.io/audit-now for which an audit was last run.
              counts:
                description: The figures of the last audit.
                properties:
                  blocking:
                    description: Blocking findings that are not waived.
                    type: integer
                  latent:
                    description: Latent findings that are not waived.
                    type: integer
                  potential:
                    description: Potential findings that are not waived.
                    type: integer
                  waived:
                    description: Waived findings.
                    type: integer
                  workloads:
                    description: Workloads in scope.
                    type: integer
                  judged:
                    description: Workloads that were judged.
                    type: integer
                  skipped:
                    description: Workloads that could not be judged.
                    type: integer
                  reports:
                    description: Victims that have an AuditReport.
                    type: integer
                  omittedReports:
                    description: Victims that have none because of spec.reports.maxCount.
                    type: integer
                type: object
                nullable: true
              skipped:
                description: The first 20 workloads that could not be judged, in whole or for one trigger.
                items:
                  description: Something that could not be judged.
                  properties:
                    subject:
                      description: The workload.
                      properties:
                        kind:
                          description: The object's kind.
                          type: string
                        namespace:
                          description: The object's namespace; empty for a cluster-scoped object.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        group:
                          description: The object's API group; empty for the core group.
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
                      description: Set where only this trigger was left out, and the workload was otherwise judged.
                  required:
                  - subject
                  - reason
                  type: object
                type: array
              warnings:
                description: The first 20 things that limit the audit as a whole.
                items:
                  type: string
                type: array
            type: object
