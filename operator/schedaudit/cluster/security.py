"""These structs hold the fields of a pod that only Pod Security admission reads."""

from schedaudit.cluster.meta import Value

APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"

# A manifest may still hold a placeholder here, such as ${UID}, which is no reason to refuse the file.
Scalar = bool | int | float | str | None


class TypedProfile(Value, frozen=True):
    type: str = ""


class Capabilities(Value, frozen=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SELinuxOptions(Value, frozen=True):
    user: str = ""
    role: str = ""
    type: str = ""


class WindowsOptions(Value, frozen=True):
    host_process: Scalar = None


class Sysctl(Value, frozen=True):
    name: str = ""


class SecurityContext(Value, frozen=True):
    """This serves for both a pod and a container, each of which has only some of these fields."""

    privileged: Scalar = None
    allow_privilege_escalation: Scalar = None
    capabilities: Capabilities | None = None
    proc_mount: str = "Default"
    run_as_non_root: Scalar = None
    run_as_user: Scalar = None
    se_linux_options: SELinuxOptions | None = None
    seccomp_profile: TypedProfile | None = None
    app_armor_profile: TypedProfile | None = None
    windows_options: WindowsOptions | None = None
    sysctls: tuple[Sysctl, ...] = ()


class NetworkAction(Value, frozen=True):
    host: str = ""


class Handler(Value, frozen=True):
    """This is a probe or a lifecycle hook."""

    http_get: NetworkAction | None = None
    tcp_socket: NetworkAction | None = None

    @property
    def host(self) -> str:
        action = self.http_get or self.tcp_socket
        return action.host if action else ""


class Lifecycle(Value, frozen=True):
    post_start: Handler | None = None
    pre_stop: Handler | None = None
