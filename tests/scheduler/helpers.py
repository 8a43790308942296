from schedaudit.api.policy import PolicySpec
from schedaudit.cluster.meta import Ref
from schedaudit.engine.explain import explain
from schedaudit.snapshot.snapshot import Coverage
from tests.builders import snapshot_of


def explained(*objects, version="", profile=None):
    """Return the whole result for the pod named `probe`."""
    policy = PolicySpec(scheduler_configuration=profile and {"profiles": [profile]})
    return explain(snapshot_of(objects, coverage=Coverage(version=version)), policy, Ref("Pod", "default", "probe"))


def answer(*objects, **options):
    (explanation,) = explained(*objects, **options).explanations
    return explanation
