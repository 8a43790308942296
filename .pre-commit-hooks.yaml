- id: schedaudit
  name: schedaudit check
  description: Fails when the manifests would leave a workload short of pods.
  language: python
  entry: schedaudit check
  # The manifests are judged together, so `args` names their folder, and -f SNAPSHOT or --nodes N.
  args: [., --nodes=3]
  pass_filenames: false
  files: \.(ya?ml|json)$
