"""Rules for what Ray's autoscaler can work with."""

from raycontroller.api import labels
from raycontroller.api.raycluster import AUTOSCALER_V2_VARIABLE, GroupSpec, RayClusterSpec, WorkerGroupSpec
from raycontroller.api.validation.errors import Problem, Problems, under
from raycontroller.api.validation.features import needs_ray
from raycontroller.api.validation.templates import forbid_head_variable

_NEEDS_AUTOSCALING = "needs the autoscaler; set enableInTreeAutoscaling to true, or remove it"
_NEEDS_V2 = "needs autoscaler v2; set autoscalerOptions.version to v2, or remove it"


def check_autoscaling(spec: RayClusterSpec) -> Problems:
    yield from _check_version(spec)
    yield from under("autoscalerOptions", _check_options(spec))
    yield from under("idleTerminationOptions", _check_idle_termination(spec))
    yield from under("headGroupSpec", _check_restart_policy(spec, spec.head_group_spec))
    for index, group in enumerate(spec.worker_group_specs):
        yield from under(f"workerGroupSpecs[{index}]", _check_worker_group(spec, group))


def _check_version(spec: RayClusterSpec) -> Problems:
    if spec.autoscaling and spec.autoscaler_options.version:
        yield from forbid_head_variable(
            spec, AUTOSCALER_V2_VARIABLE, "conflicts with autoscalerOptions.version; remove it"
        )
    if not spec.autoscaling and spec.autoscaler_v2_variable:
        yield from forbid_head_variable(spec, AUTOSCALER_V2_VARIABLE, _NEEDS_AUTOSCALING)


def _check_options(spec: RayClusterSpec) -> Problems:
    options = spec.autoscaler_options
    if (options.idle_timeout_seconds or 0) < 0:
        yield Problem("idleTimeoutSeconds", "must be 0 or more")
    for index, variable in enumerate(options.env):
        if variable["name"] == "KUBERAY_GEN_AUTOSCALER_START_CMD":
            yield Problem(f"env[{index}]", f"the operator sets {variable['name']}; remove it")


def _check_idle_termination(spec: RayClusterSpec) -> Problems:
    if spec.idle_termination_options is None:
        return
    if not spec.autoscaling:
        yield Problem("", _NEEDS_AUTOSCALING)
    # Every Ray that has this feature runs v2 unless it is told not to.
    if spec.autoscaler_options.version == "v1" or spec.autoscaler_v2_variable is False:
        yield Problem("", _NEEDS_V2)
    if spec.idle_termination_options.timeout_seconds < 0:
        yield Problem("timeoutSeconds", "must be 0 or more")


def _check_worker_group(spec: RayClusterSpec, group: WorkerGroupSpec) -> Problems:
    if spec.autoscaling and group.group_name == labels.HEAD_GROUP:
        yield Problem("groupName", "is the autoscaler's name for the head; choose another")
    if spec.autoscaling and group.suspend:
        yield Problem(
            "suspend", "does not work with autoscaling; set minReplicas and maxReplicas to 0 instead"
        )
    if group.idle_timeout_seconds is not None:
        if group.idle_timeout_seconds < 0:
            yield Problem("idleTimeoutSeconds", "must be 0 or more")
        if not spec.asks_for_autoscaler_v2:
            yield Problem("idleTimeoutSeconds", _NEEDS_V2)
    if group.priority:
        yield from needs_ray("priority", spec, 2, 56)
        if not spec.asks_for_autoscaler_v2:
            yield Problem("priority", _NEEDS_V2)
    yield from _check_restart_policy(spec, group)


def _check_restart_policy(spec: RayClusterSpec, group: GroupSpec) -> Problems:
    restarts = group.pod_spec.get("restartPolicy", "") not in ("", "Never")
    if restarts and spec.autoscaling and spec.autoscaler_options.version == "v2":
        yield Problem("template.spec.restartPolicy", "must be Never, or unset, with autoscaler v2")
