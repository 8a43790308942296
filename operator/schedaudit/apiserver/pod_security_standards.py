"""This module checks a pod against the Pod Security Standards, and words each violation as the API server does."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from schedaudit.cluster.podspec import PodSpec
from schedaudit.cluster.security import APP_ARMOR_ANNOTATION, Capabilities, SecurityContext, TypedProfile

LEVELS = ("restricted", "baseline", "privileged")

_DEFAULT_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_CONFINED = ("RuntimeDefault", "Localhost")

# Each value is allowed from this minor version on.
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SAFE_SYSCTLS = {"kernel.shm_rmid_forced": 0} | {
    f"net.ipv4.{name}": since
    for since, names in {
        0: ("ip_local_port_range", "tcp_syncookies", "ping_group_range", "ip_unprivileged_port_start"),
        27: ("ip_local_reserved_ports",),
        29: ("tcp_keepalive_time", "tcp_fin_timeout", "tcp_keepalive_intvl", "tcp_keepalive_probes"),
        32: ("tcp_rmem", "tcp_wmem"),
        37: ("tcp_slow_start_after_idle", "tcp_notsent_lowat"),
    }.items()
    for name in names
}


class Violation(NamedTuple):
    reason: str
    detail: str
    field: str
    """This is the first field at fault, relative to the pod's spec."""
    remedy: Mapping[str, Any] = {}
    """If the pod only fails to state a restriction, setting these fields to these values ends the violation."""


class _Setter(NamedTuple):
    """The pod as a whole, or one of its containers, sets a security context."""

    name: str
    """This is empty for the pod."""
    field: str
    context: SecurityContext


def _quoted(values: Iterable[str]) -> str:
    return ", ".join(f'"{value}"' for value in values)


def _plural(noun: str, items: Collection[object]) -> str:
    return noun if len(items) == 1 else f"{noun}s"


def _who(setters: list[_Setter]) -> str:
    names = [setter.name for setter in setters if setter.name]
    containers = [f"{_plural('container', names)} {_quoted(names)}"] if names else []
    return " and ".join(["pod"] * (len(names) < len(setters)) + containers)


def _use(noun: str, users: Collection[str], thing: str, things: Collection[str], listed: str) -> str:
    verb = "uses" if len(users) == 1 else "use"
    return f"{_plural(noun, users)} {_quoted(users)} {verb} {_plural(thing, things)} {listed}"


def _added(context: SecurityContext) -> set[str]:
    return set(context.capabilities.add) if context.capabilities else set()


def _unconfined(profile: TypedProfile | None) -> set[str]:
    return {profile.type} - set(_CONFINED) if profile else set()


class _Checks:
    """Each check yields at most one violation."""

    def __init__(self, spec: PodSpec, annotations: Mapping[str, str], minor: int) -> None:
        self._spec, self._annotations, self._minor = spec, annotations, minor
        self._listed = sorted(spec.all_containers(), key=lambda pair: not pair[0].startswith("init"))
        self._pod = _Setter("", "securityContext", spec.security_context or SecurityContext())
        self._containers = [
            _Setter(container.name, f"{field}.securityContext", container.security_context or SecurityContext())
            for field, container in self._listed
        ]
        self._all = [self._pod, *self._containers]
        self._is_windows = minor >= 25 and spec.os is not None and spec.os.name == "windows"
        self._has_user_namespace = minor >= 35 and spec.host_users is False

    def of_level(self, is_restricted: bool) -> Iterator[Violation]:
        """Run the checks in the API server's order. Some restricted checks replace their baseline counterparts."""
        minor, is_linux = self._minor, not self._is_windows
        checks: list[tuple[bool, Callable[[], Iterator[Violation]]]] = [
            (True, self._app_armor),
            (not is_restricted or minor < 22, self._added_capabilities),
            (True, self._host_namespaces),
            (not is_restricted, self._host_paths),
            (True, self._host_ports),
            (minor >= 34, self._handler_hosts),
            (True, self._privileged),
            (is_restricted or not self._has_user_namespace, self._proc_mount),
            (True, self._se_linux),
            (not is_restricted and minor >= 19, self._unconfined_seccomp),
            (True, self._sysctls),
            (True, self._host_process),
            (is_restricted and minor >= 8 and is_linux, self._privilege_escalation),
            (is_restricted and minor >= 22 and is_linux, self._all_capabilities),
            (is_restricted, self._volume_types),
            (is_restricted and not self._has_user_namespace, self._non_root),
            (is_restricted and minor >= 23 and not self._has_user_namespace, self._root_user),
            (is_restricted and minor >= 19 and is_linux, self._seccomp),
        ]
        return (violation for applies, check in checks if applies for violation in check())

    def _forbid(
        self, reason: str, field: str, values_of: Callable[[SecurityContext], Any], wording: str, of_pod: bool = True
    ) -> Iterator[Violation]:
        """Report the setters for which `values_of` gives True, or the forbidden values that `wording` quotes."""
        found = {each: bad for each in (self._all if of_pod else self._containers) if (bad := values_of(each.context))}
        if found:
            values = sorted({value for bad in found.values() if bad is not True for value in bad})
            detail = f"{_who(list(found))} {wording.format(_quoted(values))}"
            yield Violation(reason, detail, f"{next(iter(found)).field}.{field}")

    def _require_of_pod(
        self, reason: str, field: str, is_set: Callable[[SecurityContext], object], wording: str, value: object
    ) -> Iterator[Violation]:
        if not is_set(self._pod.context) and (lacking := [s for s in self._containers if not is_set(s.context)]):
            path = f"securityContext.{field}"
            yield Violation(reason, f"pod or {_who(lacking)} must set {path}{wording}", path, {path: value})

    def _app_armor(self) -> Iterator[Violation]:
        marked = {
            key: value
            for key, value in self._annotations.items()
            if key.startswith(APP_ARMOR_ANNOTATION)
            and value not in ("", "runtime/default")
            and not value.startswith("localhost/")
        }
        # The API server copies a container's annotation into its field, unless the pod's field says the same
        # or the pod is for Windows.
        inherited = _unconfined(self._pod.context.app_armor_profile)
        copied = set() if self._spec.os and self._spec.os.name == "windows" else {"Unconfined"} - inherited
        found = {
            each: bad
            for each in self._all
            if (
                bad := _unconfined(each.context.app_armor_profile)
                or (APP_ARMOR_ANNOTATION + each.name in marked and copied)
            )
        }
        values = [*sorted(set[str]().union(*found.values())), *sorted(f'{k}="{v}"' for k, v in marked.items())]
        if values:
            who = " and ".join(filter(None, (_who(list(found)), _plural("annotation", marked) * bool(marked))))
            detail = f"{who} must not set AppArmor profile type to {_quoted(values)}"
            field = f"{next(iter(found), self._pod).field}.appArmorProfile"
            yield Violation(_plural("forbidden AppArmor profile", values), detail, field)

    def _capabilities_beyond(self, allowed: set[str], reason: str) -> Iterator[Violation]:
        wording = "must not include {} in securityContext.capabilities.add"
        return self._forbid(reason, "capabilities.add", lambda each: _added(each) - allowed, wording, of_pod=False)

    def _added_capabilities(self) -> Iterator[Violation]:
        return self._capabilities_beyond(_DEFAULT_CAPABILITIES, "non-default capabilities")

    def _host_namespaces(self) -> Iterator[Violation]:
        spec = self._spec
        stated = {"hostNetwork": spec.host_network, "hostPID": spec.host_pid, "hostIPC": spec.host_ipc}
        if shared := [name for name, value in stated.items() if value is True]:
            yield Violation("host namespaces", ", ".join(f"{name}=true" for name in shared), shared[0])

    def _host_paths(self) -> Iterator[Violation]:
        if found := {index: volume.name for index, volume in enumerate(self._spec.volumes) if volume.host_path}:
            detail = f"{_plural('volume', found)} {_quoted(found.values())}"
            yield Violation("hostPath volumes", detail, f"volumes[{min(found)}]")

    def _host_ports(self) -> Iterator[Violation]:
        found = {
            (field, container.name): ports
            for field, container in self._listed
            if (ports := {p.host_port or p.container_port * self._spec.host_network for p in container.ports} - {0})
        }
        if found:
            numbers = sorted({str(port) for ports in found.values() for port in ports})
            detail = _use("container", [name for _, name in found], "hostPort", numbers, ", ".join(numbers))
            yield Violation("hostPort", detail, f"{next(iter(found))[0]}.ports")

    def _handler_hosts(self) -> Iterator[Violation]:
        if found := {field: container for field, container in self._listed if container.handler_hosts}:
            names, reason = sorted(each.name for each in found.values()), "probe or lifecycle host"
            hosts = sorted({host for each in found.values() for host in each.handler_hosts})
            yield Violation(reason, _use("container", names, reason, hosts, _quoted(hosts)), next(iter(found)))

    def _privileged(self) -> Iterator[Violation]:
        wording = "must not set securityContext.privileged=true"
        return self._forbid("privileged", "privileged", lambda each: each.privileged is True, wording, of_pod=False)

    def _proc_mount(self) -> Iterator[Violation]:
        wording = "must not set securityContext.procMount to {}"
        return self._forbid("procMount", "procMount", lambda each: {each.proc_mount} - {"Default"}, wording)

    def _se_linux(self) -> Iterator[Violation]:
        stated = {each: options for each in self._all if (options := each.context.se_linux_options)}
        types = sorted({o.type for o in stated.values() if _SELINUX_TYPES.get(o.type, self._minor + 1) > self._minor})
        if found := [each for each, options in stated.items() if options.type in types or options.user or options.role]:
            parts = [f"{_plural('type', types)} {_quoted(types)}"] if types else []
            parts += [f"{n} may not be set" for n in ("user", "role") if any(getattr(o, n) for o in stated.values())]
            detail = f"{_who(found)} set forbidden securityContext.seLinuxOptions: {'; '.join(parts)}"
            yield Violation("seLinuxOptions", detail, f"{found[0].field}.seLinuxOptions")

    def _unconfined_seccomp(self) -> Iterator[Violation]:
        wording = "must not set securityContext.seccompProfile.type to {}"
        return self._forbid("seccompProfile", "seccompProfile", lambda each: _unconfined(each.seccomp_profile), wording)

    def _sysctls(self) -> Iterator[Violation]:
        names = (sysctl.name for sysctl in self._pod.context.sysctls)
        if unsafe := [name for name in names if _SAFE_SYSCTLS.get(name, self._minor + 1) > self._minor]:
            yield Violation("forbidden sysctls", ", ".join(unsafe), "securityContext.sysctls")

    def _host_process(self) -> Iterator[Violation]:
        def is_set(context: SecurityContext) -> bool:
            return context.windows_options is not None and context.windows_options.host_process is True

        wording = "must not set securityContext.windowsOptions.hostProcess=true"
        return self._forbid("hostProcess", "windowsOptions.hostProcess", is_set, wording)

    def _privilege_escalation(self) -> Iterator[Violation]:
        if found := [each for each in self._containers if each.context.allow_privilege_escalation is not False]:
            remedy = {f"{each.field}.allowPrivilegeEscalation": False for each in found}
            is_wanted = any(each.context.allow_privilege_escalation for each in found)
            detail = f"{_who(found)} must set securityContext.allowPrivilegeEscalation=false"
            yield Violation(
                "allowPrivilegeEscalation != false", detail, next(iter(remedy)), {} if is_wanted else remedy
            )

    def _all_capabilities(self) -> Iterator[Violation]:
        reason = "unrestricted capabilities"
        parts = list(self._capabilities_beyond({"NET_BIND_SERVICE"}, reason))
        if keeping := [s for s in self._containers if "ALL" not in (s.context.capabilities or Capabilities()).drop]:
            remedy = {f"{each.field}.capabilities.drop": ["ALL"] for each in keeping}
            detail = f'{_who(keeping)} must set securityContext.capabilities.drop=["ALL"]'
            parts.insert(0, Violation(reason, detail, next(iter(remedy)), {} if parts else remedy))
        if parts:
            yield parts[0]._replace(detail="; ".join(part.detail for part in parts))

    def _volume_types(self) -> Iterator[Violation]:
        if found := {index: volume for index, volume in enumerate(self._spec.volumes) if volume.restricted_type}:
            names, types = [v.name for v in found.values()], sorted({v.restricted_type for v in found.values()})
            detail = _use("volume", names, "restricted volume type", types, _quoted(types))
            yield Violation("restricted volume types", detail, f"volumes[{min(found)}]")

    def _non_root(self) -> Iterator[Violation]:
        reason, field = "runAsNonRoot != true", "runAsNonRoot"
        wording = "must not set securityContext.runAsNonRoot=false"
        stated = list(self._forbid(reason, field, lambda each: each.run_as_non_root is False, wording))
        yield from stated or self._require_of_pod(reason, field, lambda each: each.run_as_non_root, "=true", True)

    def _root_user(self) -> Iterator[Violation]:
        return self._forbid("runAsUser=0", "runAsUser", lambda each: each.run_as_user == 0, "must not set runAsUser=0")

    def _seccomp(self) -> Iterator[Violation]:
        wording = ' to "RuntimeDefault" or "Localhost"'
        yield from list(self._unconfined_seccomp()) or self._require_of_pod(
            "seccompProfile", "seccompProfile.type", lambda each: each.seccomp_profile, wording, "RuntimeDefault"
        )


def violations(spec: PodSpec, annotations: Mapping[str, str], level: str, minor: int) -> list[Violation]:
    """Check the pod against a level, as the given minor version of Kubernetes defines it."""
    return [] if level == "privileged" else list(_Checks(spec, annotations, minor).of_level(level != "baseline"))
