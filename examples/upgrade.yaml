# The next upgrade moves the pool to smaller nodes, at the busiest time of the day.
apiVersion: schedaudit.io/v1alpha1
kind: Scenario
spec:
  steps:
    - scale: {namespaces: [shop], to: max}
    - replaceNodes:
        selector: {matchLabels: {pool: general}}
        procedure: gke
        with:
          allocatable: {cpu: "3"}
