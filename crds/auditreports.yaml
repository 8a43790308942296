# Generated from operator/schedaudit/api/ by `python -m scripts.generate_crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: auditreports.schedaudit.io
  labels:
    app.kubernetes.io/name: schedaudit
spec:
  group: schedaudit.io
  names:
    kind: AuditReport
    plural: auditreports
    singular: auditreport
    listKind: AuditReportList
    categories:
    - schedaudit
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Verdict
      type: string
      jsonPath: .status.headline.shownVerdict
    - name: Trigger
      type: string
      jsonPath: .status.headline.trigger
    - name: Missing
      type: integer
      jsonPath: .status.headline.missingPods
    - name: Rule
      type: string
      jsonPath: .status.headline.rule
    - name: Culprit
      type: string
      jsonPath: .status.headline.culprit
    - name: Certain
      type: boolean
      jsonPath: .status.headline.certain
      priority: 1
    - name: Waived
      type: boolean
      jsonPath: .status.headline.waived
      priority: 1
    - name: Policy
      type: string
      jsonPath: .status.policy
      priority: 1
    - name: Summary
      type: string
      jsonPath: .status.headline.summary
      priority: 1
    - name: Impact
      type: string
      jsonPath: .status.headline.impact
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: An AuditReport lists one workload's scheduling conflicts. The operator manages it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            description: The status holds the findings of one victim.
            properties:
              policy:
                description: policy names the AuditPolicy that produced the findings.
                type: string
              victim:
                description: victim is the workload that is, or would be, short of pods.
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
              headline:
                description: headline summarises the worst finding for `kubectl get`.
                properties:
                  verdict:
                    enum:
                    - Blocking
                    - Latent
                    - Potential
                    type: string
                    description: verdict is the finding's verdict.
                  shownVerdict:
                    description: shownVerdict is the verdict, followed by "(waived)" if the finding is waived.
                    type: string
                  trigger:
                    description: trigger lists the finding's triggers, joined by commas.
                    type: string
                  missingPods:
                    description: missingPods counts the pods of the current revision that are, or would be, missing.
                    type: integer
                  impact:
                    description: 'impact says what happens to the pods: "2 pods short", or "stuck at 0 of 3 updated; 3 old
                      pods still serve".'
                    type: string
                  rule:
                    description: rule is the name of the finding's rule.
                    type: string
                  culprit:
                    description: culprit names the root cause, and says how many other culprits there are.
                    type: string
                  certain:
                    description: certain is true if the finding holds whichever choices the scheduler makes.
                    type: boolean
                  waived:
                    description: waived is true if a waiver covers the finding.
                    type: boolean
                  summary:
                    description: summary states the finding in one sentence.
                    type: string
                required:
                - verdict
                - trigger
                - missingPods
                - rule
                - culprit
                - certain
                - waived
                - summary
                type: object
              findings:
                description: findings lists the findings, worst first, as `schedaudit audit -o json` prints them.
                items:
                  description: A finding describes one shortage or risk of one victim, under one rule. In its text, an object
                    from a namespace other than the victim's is written as `namespace/name`.
                  properties:
                    id:
                      description: A hash of the victim's group, kind, namespace and name, and the rule.
                      type: string
                    rule:
                      description: The rule that names its root cause; see `schedaudit rules`.
                      type: string
                    symptomRules:
                      description: Other rules that describe how the shortage shows. Waivers and rule filters match these
                        too.
                      items:
                        type: string
                      type: array
                    verdict:
                      enum:
                      - Blocking
                      - Latent
                      - Potential
                      type: string
                      description: Blocking means short of pods now, Latent means short after a trigger, and Potential means
                        only at risk.
                    certain:
                      description: Whether the victim is short whichever nodes the scheduler picks and whichever pods go first.
                      type: boolean
                    triggers:
                      description: The triggers that certainly leave the victim short or, if there is none, those that may.
                      items:
                        enum:
                        - now
                        - restart
                        - rollout
                        - scale
                        - drain
                        - zone-loss
                        - scenario
                        type: string
                      type: array
                    victim:
                      description: The workload that is, or would be, short.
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
                    missingPods:
                      description: How many of its wanted pods are, or would be, left without a node.
                      type: integer
                    refusedEvictions:
                      description: How many of its pods a drain waits for in vain. Such a finding does not say that the victim
                        is short.
                      type: integer
                    culprits:
                      description: The root cause, followed by the culprits that rule out most nodes. There are at most ten.
                      items:
                        description: A culprit owns an obstacle whose removal would help the victim's pod to fit on a node.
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
                          field:
                            description: The field of the culprit that causes the conflict.
                            type: string
                          nodes:
                            description: The number of nodes that it rules out for the victim.
                            type: integer
                          nodeNames:
                            description: The names of up to 20 of those nodes.
                            items:
                              type: string
                            type: array
                          detail:
                            description: 'What it does, as a phrase that follows its name: "repels app=web per kubernetes.io/hostname".'
                            type: string
                          label:
                            description: The label, taint, port or resource that causes the conflict.
                            type: string
                          location:
                            description: Where the culprit was read, if from a file.
                            properties:
                              file:
                                description: The file's name.
                                type: string
                              line:
                                type: integer
                                nullable: true
                                description: The line on which the object starts.
                            required:
                            - file
                            type: object
                            nullable: true
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                    moreCulprits:
                      description: How many further culprits are not listed.
                      type: integer
                    summary:
                      description: The finding in one sentence.
                      type: string
                    causeId:
                      description: A hash of the root cause. Findings with the same root cause share it.
                      type: string
                    cause:
                      description: 'The root cause, as a clause that suits all its victims: "the zone us-east-1c is down".'
                      type: string
                    stalledRollout:
                      description: This is set if the shortage is a rollout that is stuck while old pods serve.
                      properties:
                        updated:
                          description: How many pods of the new revision have a node.
                          type: integer
                        wanted:
                          description: How many pods the workload wants.
                          type: integer
                        oldServing:
                          description: How many pods of earlier revisions are ready.
                          type: integer
                      required:
                      - updated
                      - wanted
                      - oldServing
                      type: object
                      nullable: true
                    timeline:
                      description: For a Latent finding, the steps that lead from the trigger to the shortage.
                      items:
                        type: string
                      type: array
                    schedulerMessage:
                      type: string
                      nullable: true
                      description: What kube-scheduler says, or would say, of the pod.
                    refusal:
                      type: string
                      nullable: true
                      description: What the API server says, or would say, if it refuses to create the pod.
                    occasion:
                      description: The case of the trigger that leaves the victim short, such as "node-3 is drained".
                      type: string
                    nodes:
                      description: All nodes, grouped by why they refuse.
                      items:
                        description: These nodes refuse the victim's next pod for the same reason.
                        properties:
                          reason:
                            description: The scheduler's reason; several are joined by commas. "fits" where the nodes refuse
                              nothing.
                            type: string
                          count:
                            description: The number of nodes.
                            type: integer
                          names:
                            description: The names of the first few nodes.
                            items:
                              type: string
                            type: array
                          detail:
                            description: The details that the scheduler omits, such as the taint, the conflicting pod or the
                              free capacity.
                            type: string
                        required:
                        - reason
                        - count
                        type: object
                      type: array
                    assumptions:
                      description: What was inferred, not read, about the victim's next pod.
                      items:
                        type: string
                      type: array
                    newNodes:
                      description: Whether more nodes would end the shortage.
                      properties:
                        cures:
                          description: Whether more nodes of a known type end the shortage, within their node group's maximum
                            size.
                          type: boolean
                        count:
                          description: The number of nodes needed, or 0 if unknown. If `cures` is false, a node group's maximum
                            size prevents them.
                          type: integer
                        shape:
                          description: The node group or type of node to add.
                          type: string
                        autoscaled:
                          description: Whether an autoscaler should have added them.
                          type: boolean
                        failure:
                          description: What the autoscaler reports as the reason why it cannot add them.
                          type: string
                      required:
                      - cures
                      type: object
                      nullable: true
                    fixes:
                      description: Verified fixes. Undoing the root cause comes first, then workarounds, then last resorts.
                      items:
                        description: After these patches, commands and steps, the simulation no longer shows the shortage.
                        properties:
                          summary:
                            description: What the fix does.
                            type: string
                          patches:
                            description: The changes to make to objects. There are none if the fix is a command or a repair.
                            items:
                              description: A patch changes one object.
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
                                patch:
                                  description: The change, as RFC 6902 operations.
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  type: array
                                snippet:
                                  description: The same change as YAML that merges into the object's source.
                                  type: string
                                command:
                                  description: A kubectl command that applies it.
                                  type: string
                                managedBy:
                                  description: The tool or operator that manages the object, and would revert a live patch.
                                  type: string
                              required:
                              - kind
                              - name
                              - patch
                              type: object
                            type: array
                          commands:
                            description: The commands to run after the patches, such as `kubectl uncordon`.
                            items:
                              type: string
                            type: array
                          lastResort:
                            description: Whether the fix gives up replicas, autoscaling range or a placement rule. Such fixes
                              come last.
                            type: boolean
                          givesUp:
                            description: What no longer holds afterwards.
                            type: string
                          manualSteps:
                            description: The steps that a person must take in addition.
                            items:
                              type: string
                            type: array
                          quotedCommands:
                            description: The commands with which some manual steps end. Unlike `commands`, the fix does not
                              depend on them.
                            items:
                              type: string
                            type: array
                          scenarioPatch:
                            description: If the fix changes a scenario's plan, these are the RFC 6902 operations on the scenario's
                              spec.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        required:
                        - summary
                        - patches
                        type: object
                      type: array
                    rejectedFixes:
                      description: The obvious fixes that were tried and failed.
                      items:
                        description: This obvious change was tried, and is not offered.
                        properties:
                          summary:
                            description: What the change would do.
                            type: string
                          reason:
                            description: 'Why it is not offered, as a clause: "it would leave shop/worker short on a rollout".'
                            type: string
                        required:
                        - summary
                        - reason
                        type: object
                      type: array
                    advice:
                      description: What else may help, unverified.
                      items:
                        type: string
                      type: array
                    quotedCommands:
                      description: The commands with which some of the advice ends.
                      items:
                        type: string
                      type: array
                    managedBy:
                      description: The victim's owners.
                      items:
                        description: An ObjectRef identifies a Kubernetes object.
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
                      type: array
                    waived:
                      description: This is set if a waiver covers the finding, which then causes no event, alert or exit status.
                      properties:
                        reason:
                          description: Why the finding is accepted.
                          type: string
                        expires:
                          format: date-time
                          type: string
                          nullable: true
                          description: When the waiver ends.
                      required:
                      - reason
                      type: object
                      nullable: true
                    location:
                      description: Where the victim was read, if from a file.
                      properties:
                        file:
                          description: The file's name.
                          type: string
                        line:
                          type: integer
                          nullable: true
                          description: The line on which the object starts.
                      required:
                      - file
                      type: object
                      nullable: true
                    scenario:
                      description: 'In the operator''s reports: the name of the policy''s scenario that has this finding.
                        It is a part of the id.'
                      type: string
                    change:
                      type: string
                      nullable: true
                      description: 'In the output of `check`: what the change does to this finding.'
                  required:
                  - id
                  - rule
                  - verdict
                  - certain
                  - triggers
                  - victim
                  - summary
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              omitted:
                description: omitted lists what was left out to keep the report within the policy's spec.reports.maxBytes.
                items:
                  type: string
                type: array
              skipped:
                type: string
                nullable: true
                description: skipped says why the last audit could not evaluate the victim. Its earlier findings are kept
                  meanwhile.
            required:
            - policy
            - victim
            - headline
            - findings
            type: object
