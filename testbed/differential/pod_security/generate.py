"""Each case is a pod that is hardened, plain or in between, with a few settings that Pod Security looks at."""

from testbed.client import Json
from testbed.differential.random_source import RandomSource, manifest, present

_VERSIONS = (None, "latest", "v1.21", "v1.24", "v1.28", "v1.30", "v1.33", "v1.99")
_LEVELS = ("baseline", "restricted", "restricted", "baseline", "privileged")
_VOLUMES: dict[str, Json] = {
    "emptyDir": {},
    "configMap": {"name": "x"},
    "persistentVolumeClaim": {"claimName": "x"},
    "csi": {"driver": "x.example.com"},
    "hostPath": {"path": "/var/log"},
    "nfs": {"server": "x", "path": "/"},
    "iscsi": {"targetPortal": "x", "iqn": "iqn.2001-04.com.example:x", "lun": 0},
    "azureFile": {"secretName": "x", "shareName": "x"},
    "flexVolume": {"driver": "x"},
}
_SYSCTLS = ("net.ipv4.tcp_syncookies", "net.ipv4.tcp_rmem", "net.ipv4.tcp_fin_timeout", "net.core.somaxconn")
_CAPABILITIES = ("NET_BIND_SERVICE", "CHOWN", "NET_ADMIN", "NET_RAW")


def namespaces() -> list[Json]:
    prefix = "pod-security.kubernetes.io/enforce"
    return [
        manifest(
            "Namespace",
            f"{level}-{number}",
            metadata={"labels": present(**{prefix: level, f"{prefix}-version": version})},
        )
        for level in dict.fromkeys(_LEVELS)
        for number, version in enumerate(_VERSIONS)
    ]


def _profile(rng: RandomSource) -> Json:
    return rng.pick({"type": "RuntimeDefault"}, {"type": "Unconfined"}, {"type": "Localhost", "localhostProfile": "x"})


def _shared_context(rng: RandomSource, often: float) -> Json:
    se_linux = rng.pick(
        {"type": "container_t"}, {"type": "container_engine_t"}, {"type": "spc_t", "user": "x"}, {"role": "x"}
    )
    return present(
        runAsNonRoot=rng.maybe(2 * often, rng.chance(0.7)),
        runAsUser=rng.maybe(2 * often, rng.pick(0, 1000)),
        seccompProfile=rng.maybe(2 * often, _profile(rng)),
        appArmorProfile=rng.maybe(often, _profile(rng)),
        seLinuxOptions=rng.maybe(often, se_linux),
    )


def _container(rng: RandomSource, name: str, is_hardened: bool, often: float) -> Json:
    context: Json = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}} if is_hardened else {}
    capabilities = {"add": rng.some(_CAPABILITIES), "drop": rng.pick(["ALL"], ["ALL"], ["all"], [])}
    context |= _shared_context(rng, often) | present(
        privileged=rng.maybe(often, rng.chance(0.6)),
        allowPrivilegeEscalation=rng.maybe(often, rng.chance(0.5)),
        capabilities=rng.maybe(2 * often, capabilities),
        procMount=rng.maybe(often, rng.pick("Default", "Unmasked")),
    )
    port = rng.randint(80, 1100)
    handler = {rng.pick("httpGet", "tcpSocket"): present(port=port, host=rng.maybe(0.5, "example.com"))}
    hooks = rng.pick({"readinessProbe": handler}, {"startupProbe": handler}, {"lifecycle": {"preStop": handler}})
    return present(
        name=name,
        image="example.com/app",
        securityContext=context or None,
        ports=rng.maybe(3 * often, [present(containerPort=port, hostPort=rng.maybe(0.3, port))]),
        **(hooks if name != "setup" and rng.chance(2 * often) else {}),
    )


def random_pod(rng: RandomSource, name: str) -> Json:
    """The pod may not be valid."""
    level, often = rng.choice(_LEVELS), rng.pick(0.02, 0.04, 0.1)
    is_hardened = rng.chance(0.85 if level == "restricted" else 0.2)
    context: Json = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}} if is_hardened else {}
    context |= _shared_context(rng, often) | present(
        sysctls=rng.maybe(2 * often, [{"name": n} for n in rng.some(_SYSCTLS)])
    )
    containers = [_container(rng, each, is_hardened, often) for each in rng.some(["web", "proxy", "logs"], 1, 3)]
    volumes = [{"name": kind.lower(), kind: _VOLUMES[kind]} for kind in rng.some(list(_VOLUMES), 1, 3)]
    spec = present(
        containers=containers,
        initContainers=rng.maybe(0.2, [_container(rng, "setup", is_hardened and rng.chance(0.8), often)]),
        securityContext=context,
        volumes=rng.maybe(0.1 + 2 * often, volumes),
        hostNetwork=rng.maybe(often, True),
        hostPID=rng.maybe(often, True),
        hostIPC=rng.maybe(often, rng.chance(0.5)),
        hostUsers=rng.maybe(2 * often, False),
    )
    if rng.chance(0.06):
        options = present(windowsOptions=rng.maybe(0.5, {"hostProcess": True}), runAsNonRoot=rng.maybe(0.6, True))
        plain = [{"name": "web", "image": "example.com/app"}]
        spec = {
            "os": {"name": "windows"},
            "containers": plain,
            "securityContext": options,
            "hostNetwork": "windowsOptions" in options,
        }
    key = f"container.apparmor.security.beta.kubernetes.io/{spec['containers'][0]['name']}"
    annotations = rng.maybe(often, {key: rng.pick("unconfined", "runtime/default", "localhost/x")})
    return manifest(
        "Pod", name, f"{level}-{rng.randrange(len(_VERSIONS))}", metadata={"annotations": annotations}, spec=spec
    )
