"""What to do about each reason that a resource can be blocked for."""

import re

from raycontroller.api import labels

NOT_RECONCILED = "NotReconciled"

_WAITS = {
    "PodNotReady": "Wait. If it lasts, see: {kubectl} describe pod {pod}",
    "PodMissing|PodTerminating|Suspending|Starting|Replacing|WaitingForTeardown|WaitingForCluster": "Wait.",
    "WaitingForRedisCleanup": "Wait until that cluster is gone.",
    "Deleting": "Wait. If it lasts, see the Events in: {kubectl} describe {it}",
    "HeadServiceNotFound": "Wait. If it lasts, another Service has that name: {kubectl} get services",
    "WaitingForDashboard|WaitingForSubmission": "Wait. If it lasts, read the head Pod's log.",
    "WaitingForSubmitter": "Wait. If it lasts, see: {kubectl} logs job/{name}",
    "Initializing|UpgradeInProgress|RollbackInProgress": "Wait. If it lasts, see Ray's dashboard.",
    "JobAlreadyActive": "Wait for that job, delete it, or change spec.concurrencyPolicy.",
}
_DEEDS = {
    NOT_RECONCILED: "Unless it was edited just now, check that the operator runs and watches this namespace.",
    "Paused": f"To go on: {{kubectl}} annotate {{it}} {labels.PAUSED}-",
    "EditsHeld": "Any edit of the spec carries them out, unless it undoes them: {kubectl} edit {it}",
    "ManagedElsewhere": "Look at it in the cluster that MultiKueue sent it to.",
    "Suspended.*": "Set that field to false. If Kueue set it, see: {kubectl} get workloads",
    "Err.*Image.*|ImagePullBackOff|InvalidImageName": "Check the image's name and tag, and imagePullSecrets.",
    "Invalid.*|ValidationFailed|UnschedulableRayCronJob": "Mend that field: {kubectl} edit {it}",
    "Unschedulable": "Add nodes that fit, or change the Pod's requests, nodeSelector or tolerations.",
    "SchedulingGated": "Ask what set the gate, such as Kueue: {kubectl} get workloads",
    "ContainerCrashed": "Read its log: {kubectl} logs {pod} --all-containers (--previous after a restart)",
    "CreateContainerConfigError|.*AccountNotFound": "Create the object that is named, or mend the reference.",
    "(Head)?PodStuck": "See its finalizers and its node: {kubectl} describe pod {pod}",
    "ForeignHeadPod|MultipleHeadPods": "Delete the head Pod that should not be there.",
    "HeadPodNotFound": "Recreate the cluster.",
    "RayClusterNotFound": "Create that cluster, or mend spec.clusterSelector.",
    "WaitingForJobId": "Submit the job to the cluster, and set spec.jobId to its id.",
    "SubmitterTrouble|SubmissionFailed": "See the submitter: {kubectl} describe job/{name}",
    "AppFailed": "Read the job's log, mend the cause, and recreate the RayJob.",
    "(PreRunning)?DeadlineExceeded": "Raise the deadline or mend what was slow, and recreate the RayJob.",
    "Application.*|ServeConfigRejected": "Mend the application or spec.serveConfigV2.",
    "(Head|Dashboard)Unavailable|ZeroServeEndpoints|FailedToUpdateServe.*": "Read the head Pod's log.",
    "InitializingTimeout": "Mend the cause. Then recreate the service, or suspend and resume it.",
    "UpgradeDisabled": "Set spec.upgradeStrategy.type to NewCluster, or revert the edit.",
    "UpgradeAborted|ProgressDeadlineExceeded": "Mend the spec, which starts another upgrade, or revert it.",
    "AwaitingPromotion": "Try it through the Service {name}-preview-svc, and then annotate it as said.",
    "UnsupportedByScheduler": "Change the spec as said, or give the operator another scheduler.",
    "MTLS.*": "Check that cert-manager runs: {kubectl} get certificates",
    "NetworkPolicyNameCollision": "Delete or rename the NetworkPolicy that is in the way.",
    "GatewayNotReady": "Check gatewayClassName, and that the gateway's controller runs.",
    "MissSchedule": "Wait for the next tick, or raise spec.startingDeadlineSeconds.",
    "Failed(To)?(Create|Update|Delete).*": "Remove the cause of that refusal. The operator tries again.",
}


def only_needs_time(reason: str) -> bool:
    return _find(_WAITS, reason) is not None


def remedy(reason: str, message: str, kind: str, namespace: str, name: str) -> str:
    pod = re.match(r"Pod ([a-z0-9][-.a-z0-9]*)", message)
    general = "See the Events in: {kubectl} describe " + ("pod {pod}" if pod else "{it}")
    return (_find(_WAITS | _DEEDS, reason) or general).format(
        kubectl=f"kubectl -n {namespace}",
        it=f"{kind.lower()}/{name}",
        name=name,
        pod=pod[1] if pod else "POD",
    )


def _find(table: dict[str, str], reason: str) -> str | None:
    return next((text for pattern, text in table.items() if re.fullmatch(pattern, reason)), None)
