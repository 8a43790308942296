# The words after `schedaudit`, and the exit status. Standard input holds inputs/conflicts.yaml.
--version: 0
--help: 0
audit -h: 0
no-such-command: 2
audit --no-such-flag: 2
audit: 2
audit -f no-such-file: 2
audit -f inputs/bad-quantity.yaml: 2
audit -f inputs/conflicts.yaml -n empty: 2
audit -f inputs/conflicts.yaml --triggers no-such-trigger: 2
audit -f - --no-fixes: 1
audit -f inputs/conflicts.yaml -n healthy: 0
audit -f inputs/conflicts.yaml -n healthy -A --no-fixes: 1
audit -f inputs/conflicts.yaml -n blocking --fail-on blocking: 1
audit -f inputs/conflicts.yaml -n blocking --fail-on never: 0
audit -f inputs/conflicts.yaml -n latent: 1
audit -f inputs/conflicts.yaml -n latent --fail-on blocking: 0
audit -f inputs/conflicts.yaml -n latent --triggers now: 0
audit -f inputs/conflicts.yaml -n latent --triggers all: 1
audit -f inputs/conflicts.yaml -n latent --triggers now,restart,rollout,scale,drain,zone-loss: 1
audit -f inputs/conflicts.yaml -n latent -o html: 1
audit -f inputs/conflicts.yaml -n latent -o markdown: 1
audit -f inputs/conflicts.yaml -n latent -o sarif: 1
audit -f inputs/conflicts.yaml -n potential: 0
audit -f inputs/conflicts.yaml -n potential --fail-on potential: 1
audit -f inputs/conflicts.yaml -n waived: 1
audit -f inputs/conflicts.yaml -n waived --policy inputs/policy.yaml: 0
check inputs/change.yaml --nodes 3: 1
check inputs/change.yaml --nodes 4 --zones 2: 0
check inputs/change.yaml -f inputs/conflicts.yaml: 1
check inputs/change.yaml -f inputs/conflicts.yaml --fail-on never: 0
check inputs/change.yaml --nodes 3 -f inputs/conflicts.yaml: 2
check: 2
explain deployment/healthy -f inputs/conflicts.yaml: 0
explain deploy too-large -f inputs/conflicts.yaml: 0
explain deployment/foreign -f inputs/conflicts.yaml: 2
explain deployment/absent -f inputs/conflicts.yaml: 2
snapshot -f inputs/conflicts.yaml: 0
snapshot -f no-such-file: 2
rules: 0
rules repelled-label -o markdown: 0
rules no-such-rule: 2
graph -f inputs/conflicts.yaml -o mermaid: 0
graph deployment/one-per-node -f inputs/conflicts.yaml -o dot: 0
operator --lease-duration soon: 2
