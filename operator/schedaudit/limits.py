"""This module holds every limit on an audit's work, and a switch for every shortcut."""

import sys
from dataclasses import dataclass, replace

UNLIMITED = sys.maxsize


@dataclass(frozen=True)
class Limits:
    """No limit is counted in seconds, so that a result does not depend on the machine."""

    # These shortcuts must not change any result.
    use_bounds: bool = True
    """Capacity bounds show most triggers to be harmless, or independent of ties, without a simulation."""
    incremental: bool = True
    """A change or a fix is simulated only for the workloads that it can affect."""
    share_results: bool = True
    """Diagnoses, proofs and scheduling decisions are reused where their inputs repeat."""
    queueing_hints: bool = True
    """An unschedulable pod is retried only after an event that could help it."""
    use_arithmetic: bool = True
    """Preemption uses arithmetic in place of the filters where only resources matter, and reuses its results."""

    # These decide how far the searches go. They can leave a finding uncertain, but never make one wrongly certain.
    use_upper_bound: bool = True
    """A shortage is certain if the victim needs more capacity than it can ever have."""
    removed_pods: int = 5000
    """If more pods than this may leave or be preempted, that bound assumes that all other workloads' pods leave."""
    few_removed_pods: int = 100
    """This many cost a bound nothing, and replace `removed_pods` once the proofs have spent their budget."""
    give_up_early: bool = True
    """A proof stops once it is sure to exceed its budget, and a search of ties once that is very likely."""
    proof_workloads: int = 50
    """Only the upper bound is tried if more workloads than this take part, since each step would cost too much."""

    # These samples keep large clusters fast, and can change details of a result, but not what is certain.
    large_cluster_nodes: int = 100
    """Above this size, nodes that refuse a pod alike are examined once, and most displaced pods move by arithmetic."""
    count_new_nodes: bool = True
    """Where only slots matter, new nodes are counted and not simulated."""
    simulated_new_nodes: int = 24
    """Beyond this many new nodes, the rest is extrapolated, unless a maximum or a volume may decide the outcome."""
    pending_pods: int = 16
    """A controller creates no more pods of one shape while this many are Pending, so it can want a million."""
    pending_pods_in_proofs: int = 128
    """A proof allows more, since it must try every moment at which a controller could create the others."""
    pending_pods_under_quota: int = 1000
    """Where a ResourceQuota counts the pods, all that it admits are created, unless more than this would be Pending.

    A search in which that happens proves nothing.
    """
    pods_placed_singly: int = 64
    """If a controller lacks more equal pods than this, they are spread over the nodes that fit, without scores.

    If it wants more than the nodes have slots, they also preempt on many nodes at once.
    """
    cases_per_trigger: int = 3
    """A victim is reported in this many cases of one trigger, and in one more if only that one is certain.

    Its own events and those of other workloads are counted separately.
    """
    thorough_victims: int = 30
    """Once this many workloads are short after triggers, `cases_per_trigger` falls to 1, and fewer ties are tried."""
    consumers_per_node: int = 12
    """Only this many of the largest consumers of a resource on each node can be named as culprits."""

    # These budgets are counted in simulation steps on a small cluster; see `search_budget`.
    tie_steps: int = 400
    """This many steps are spent on other tie-breaks after a restart or an event on nodes."""
    rollout_tie_steps: int = 1500
    """This many steps are spent on other tie-breaks after a rollout or a scale-up."""
    proof_steps: int = 3000
    least_proof_steps: int = 100
    """A proof gets at least this many steps, however large the cluster is."""

    # These budgets are counted in the units of `Placement.work`. Some grow with the cluster; see `for_cluster`.
    workload_work: int = 200_000
    """A workload whose pods take more in `now`, or in one of its other triggers, is listed as not judged."""
    tie_work: int = 120_000
    """The searches of other tie-breaks divide this evenly among the workloads and nodes that need one."""
    drain_work: int = 60_000
    """Until this is spent, drains are simulated one eviction at a time. Those that seem harmless come last."""
    zone_loss_work: int = 300_000
    """The same holds for the loss of a zone, which is simulated only if what is left will do for all its pods."""
    fewer_ties_divisor: int = 8
    """Searches of ties get this many times less after `thorough_victims`, and for the bystanders of a fix."""
    search_work: int = 380_000
    """The proofs of certainty and the fixes of one audit share what the verdicts leave of this."""
    least_search_work: int = 100_000
    """They get this much, however much the verdicts took."""
    chosen_work_factor: int = 5
    """An audit of chosen workloads multiplies these two budgets and the next by this."""
    cause_fix_work: int = 170_000
    """The search for the first fix of one root cause takes no more than this."""
    victim_fix_work: int = 400
    """This is added for each further Blocking victim of one root cause, since a trial of its fix judges them all."""
    pod_fix_work: int = 300
    """This is added for each of their missing pods, up to `pods_placed_singly` for one victim."""
    existing_pod_fix_work: int = 40
    """This is added for each pod that the worst victim of a root cause has in the snapshot, if it is Blocking."""
    alternative_fix_work: int = 40_000
    """At most this much goes to second fixes, and as much again to third ones."""
    whole_trial_work: int = 800_000
    """Where each trial of a fix is a whole audit, none is begun if the audit itself took more."""
    findings_with_fixes: int = 500
    """Candidate fixes are collected for this many findings, and for all Blocking ones with the same root causes."""

    # These bound the search for root causes. They can change a finding's rule and culprits, but not its verdict.
    suspects_per_kind: int = 10
    """Only this many taints, workloads with conflicting rules, or consumers of capacity are tried for one victim."""
    counterfactual_pods: int = 32
    """If more pods than this are missing, a capacity bound says whether they would fit without an obstacle."""
    cause_work: int = 300_000
    """After this much work in one audit, only the states of nodes are tried, and only with the capacity bound."""

    # These bound a scenario. Its first run is always played, whatever that takes.
    scenario_runs: int = 100
    """A scenario is played this often, with other orders of nodes and other tie-breaks."""
    scenario_work: int = 1_000_000
    """No further run begins if the runs together would then take more `Placement.work`."""
    scenario_proof_steps: int = 6000
    """One search for a proof takes at most this many steps; see `search_budget`."""
    all_scenario_proof_steps: int = 30_000
    """No further victim gets a search once this many have been allotted."""
    scenario_fix_work: int = 3_000_000
    """The runs that verify a scenario's fixes share this much work, or that of three runs if that is more."""
    scenario_new_nodes: int = 5000
    """Autoscalers add at most this many nodes in one run."""

    @staticmethod
    def exact() -> "Limits":
        """Turn every shortcut and sample off, for tests to compare with. The budgets of steps stay, so searches end."""
        return Limits(
            use_bounds=False,
            incremental=False,
            share_results=False,
            queueing_hints=False,
            use_arithmetic=False,
            use_upper_bound=False,
            give_up_early=False,
            removed_pods=UNLIMITED,
            few_removed_pods=UNLIMITED,
            proof_workloads=UNLIMITED,
            large_cluster_nodes=UNLIMITED,
            count_new_nodes=False,
            simulated_new_nodes=UNLIMITED,
            pending_pods=UNLIMITED,
            pending_pods_in_proofs=UNLIMITED,
            pending_pods_under_quota=UNLIMITED,
            pods_placed_singly=UNLIMITED,
            cases_per_trigger=UNLIMITED,
            thorough_victims=UNLIMITED,
            consumers_per_node=UNLIMITED,
            suspects_per_kind=UNLIMITED,
            counterfactual_pods=UNLIMITED,
            scenario_new_nodes=UNLIMITED,
            workload_work=UNLIMITED,
            tie_work=UNLIMITED,
            fewer_ties_divisor=1,
            chosen_work_factor=1,
            search_work=UNLIMITED,
            cause_fix_work=UNLIMITED,
        )

    def for_cluster(self, pods: int) -> "Limits":
        """Raise the budgets for a large cluster, whose verdicts alone take longer."""
        medium = min(pods, 15_000)  # The cost of a trial grows fastest up to this size.
        return replace(
            self,
            search_work=self.search_work + self.search_work * medium // 60_000,
            workload_work=self.workload_work + self.workload_work * pods // 20_000,
            tie_work=self.tie_work + self.tie_work * pods // 100_000,
            least_search_work=self.least_search_work + self.least_search_work * (5 * medium + pods) // 95_000,
        )

    def for_chosen_workloads(self) -> "Limits":
        """Someone who asks about one workload would rather wait than get no proof and no fix."""
        budgets = ("search_work", "least_search_work", "cause_fix_work")
        return replace(self, **{name: getattr(self, name) * self.chosen_work_factor for name in budgets})

    def for_proofs(self) -> "Limits":
        return replace(self, pending_pods=max(self.pending_pods, self.pending_pods_in_proofs))

    def with_fewer_ties(self) -> "Limits":
        ties = ("tie_steps", "rollout_tie_steps", "tie_work")
        return replace(self, **{name: getattr(self, name) // self.fewer_ties_divisor for name in ties})

    def search_work_after(self, verdict_work: int) -> int:
        return max(self.search_work - verdict_work, min(self.search_work, self.least_search_work))

    @staticmethod
    def search_budget(steps: int, nodes: int) -> int:
        """Scale a budget down for a large cluster, where a step costs more and a search is less likely to end."""
        return steps * 50 // (50 + nodes)


DEFAULT_LIMITS = Limits()
