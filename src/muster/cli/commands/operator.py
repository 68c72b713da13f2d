"""`muster operator`."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App

from muster.cli.arguments.operator_flags import DEFAULT_TEMPLATE, Flags
from muster.cli.errors import UsageError

if TYPE_CHECKING:
    from muster.api.settings import Settings
    from muster.controller.options import Address, Election, KindName, Options
    from muster.kube.kubeconfig import Config


def with_go_spelling(arguments: list[str]) -> list[str]:
    """Accept long flags with one hyphen, such as `-leader-elect`, as Training Operator does."""
    if arguments[:1] != ["operator"]:
        return arguments
    return [re.sub(r"^-(?=[a-z]{3})", "--", argument) for argument in arguments]


def flags_of(arguments: list[str]) -> Flags:
    """Parse and check flags as the operator would, to find a mistake before its pods start."""
    from muster.api.settings import Settings

    spelt = with_go_spelling(["operator", *arguments])[1:]
    parser = App(default_command=operator, help_flags=(), version_flags=())
    _, bound, _ = parser.parse_args(spelt, exit_on_error=False, print_error=False)
    flags: Flags = bound.arguments["flags"]
    # The files that the flags name exist in the operator's pods, not on this machine.
    _options(replace(flags, remote_cluster=()), Settings())
    _log_level(flags.log_level)
    _logs_as_json(flags.log_format)
    return flags


def operator(flags: Flags | None = None) -> None:
    """Run the controller against a cluster, until SIGTERM or SIGINT."""
    if sys.platform == "win32":
        raise UsageError("the operator does not run on Windows; `muster install` deploys it")
    flags = flags or Flags()
    # structlog imports Rich if it can, which would waste the operator's memory.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    from muster.controller import main
    from muster.kube import kubeconfig

    main.set_up_logs(_log_level(flags.log_level), _logs_as_json(flags.log_format))
    options = _options(flags, _settings(flags))
    config = kubeconfig.load(Path(flags.kubeconfig) if flags.kubeconfig else None, flags.context)
    main.run(config, options, _warnings(flags, options))


def _warnings(flags: Flags, options: "Options") -> list[str]:
    from muster.api.policy import RunPolicy

    unused = flags.unused()
    if "MY_POD_NAMESPACE" in os.environ:
        unused.append("MY_POD_NAMESPACE")
    warnings = [f"{name} has no effect" for name in unused]
    if not flags.supervises and (flags.supervisor_url or _address(flags.supervisor_bind_address)):
        warnings.append(
            "no job is supervised without both --supervisor-bind-address and --supervisor-url"
        )
    if options.settings.default_policy == RunPolicy():
        warnings.append(f"{flags.default_run_policy} sets no default")
    template = flags.pytorch_init_container_template_file
    if template not in ("", DEFAULT_TEMPLATE) and not options.settings.pytorch_init_template:
        warnings.append(f"{template} is empty or cannot be read; using the built-in init container")
    return warnings


def _options(flags: Flags, settings: "Settings") -> "Options":
    from muster.controller.options import Options

    given, kinds = _kinds(flags)
    return Options(
        settings=settings,
        kinds=kinds,
        given_kinds=given,
        namespace=flags.namespace or None,
        workers=(flags.controller_threads or 0) * len(kinds) or Options.workers,
        queries_per_second=max(0, flags.kube_api_qps or 0) or None,
        burst=flags.kube_api_burst,
        resync_seconds=flags.resync_period,
        metrics_address=_address(flags.metrics_bind_address),
        probe_address=_address(flags.health_probe_bind_address),
        supervisor_address=_address(flags.supervisor_bind_address) if flags.supervises else None,
        election=_election(flags) if flags.leader_elect else None,
        dependency_kinds=tuple(map(_dependency_kind, flags.dependency_kind)),
        remote_clusters=dict(map(_remote_cluster, flags.remote_cluster)),
    )


def _kinds(flags: Flags) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the kinds that the operator was given, and those of them that it is to run."""
    from muster.install.kind_choice import parse_kinds

    try:
        given = {kind.name.lower(): kind.name for kind in parse_kinds(flags.kinds or "all")}
    except ValueError as error:
        raise UsageError(f"--kinds: {error}") from None
    for scheme in flags.enable_scheme:
        if scheme.lower() not in given:
            raise UsageError(f"--enable-scheme: {scheme} is not one of {', '.join(given)}")
    enabled = {scheme.lower() for scheme in flags.enable_scheme} or given
    return tuple(given.values()), tuple(name for key, name in given.items() if key in enabled)


def _dependency_kind(text: str) -> "KindName":
    from muster.controller.options import KindName

    kind = r"(?P<kind>[A-Z]\w*)"
    version = r"(?P<version>v\d\w*)"
    group = r"(?P<group>[a-z][-a-z0-9.]*)"
    for form in (rf"{kind}(\.{version})?\.{group}", f"{group}(/{version})?/{kind}"):
        if found := re.fullmatch(form, text, re.ASCII):
            return KindName(**found.groupdict(""))
    raise UsageError(
        f"--dependency-kind: {text} is not a kind with its group, "
        "such as JobSet.jobset.x-k8s.io or jobset.x-k8s.io/v1alpha2/JobSet"
    )


def _remote_cluster(text: str) -> tuple[str, "Config"]:
    from muster.kube import kubeconfig

    name, _, file = text.partition("=")
    if not name or not file:
        raise UsageError(f"--remote-cluster: {text} is not NAME=KUBECONFIG")
    return name, kubeconfig.load(Path(file))


def _settings(flags: Flags) -> "Settings":
    from muster.api.settings import Settings
    from muster.client.manifests.default_policy import read_default_policy
    from muster.install.supervisor_files import with_supervisor
    from muster.kinds.pytorch.waiting import wait_for_master
    from muster.plan.objects.pod_group import VOLCANO

    gang, policy_file = flags.gang_scheduler_name, flags.default_run_policy
    settings = Settings(
        cluster_domain=flags.cluster_domain,
        gang_scheduler=VOLCANO if gang.lower() == VOLCANO else gang,
        legacy_labels=flags.legacy_labels,
        capture_logs=flags.capture_logs,
        default_policy=read_default_policy(Path(policy_file)) if policy_file else None,
        init_image_registry=flags.init_image_registry,
        pytorch_init_image=flags.pytorch_init_container_image,
        pytorch_init_tries=flags.pytorch_init_container_max_tries,
        pytorch_init_template=_text_if_readable(flags.pytorch_init_container_template_file),
        mpi_kubectl_image=flags.mpi_kubectl_delivery_image,
    )
    if flags.supervises:
        settings = with_supervisor(settings, flags.supervisor_url)
    try:
        wait_for_master("master", settings)
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"{flags.pytorch_init_container_template_file}: {cause}") from None
    return settings


def _election(flags: Flags) -> "Election":
    from muster.controller.options import LEASE_NAME, Election
    from muster.kube.lease import Timing

    timing = Timing(
        flags.leader_elect_lease_duration,
        flags.leader_elect_renew_deadline,
        flags.leader_elect_retry_period,
    )
    if not timing.lease > timing.renew > timing.retry:
        raise UsageError(
            "the lease duration must be above the renew deadline, and that above the retry period"
        )
    name, namespace = flags.leader_election_id, flags.leader_election_namespace
    return Election(name or LEASE_NAME, namespace or None, timing)


def _address(text: str) -> "Address | None":
    host, _, port = text.rpartition(":")
    return None if text in ("", "0") else (host.strip("[]") or None, int(port))


def _log_level(text: str) -> str:
    """Translate a level of Go's zap logger, in which any number is a debug level."""
    level = "debug" if text.isdecimal() else {"warn": "warning", "panic": "error"}.get(text, text)
    if level not in ("debug", "info", "warning", "error"):
        raise UsageError(f"--log-level: {text} is not one of debug, info, warning, error")
    return level


def _logs_as_json(form: str) -> bool:
    if form not in ("", "json", "console"):
        raise UsageError(f"--log-format: {form} is not one of json, console")
    return form == "json" if form else not sys.stderr.isatty()


def _text_if_readable(file: str) -> str:
    try:
        return Path(file).read_text("utf-8-sig", errors="replace")
    except OSError:
        return ""
