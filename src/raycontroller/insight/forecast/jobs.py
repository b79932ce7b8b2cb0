"""What an edit does to a RayJob's attempt, and to a RayCronJob's jobs."""

from collections.abc import Iterator
from dataclasses import replace

from raycontroller.api.rayjob import FINISHED, State
from raycontroller.api.validation.cronjob import parse_cron_job
from raycontroller.insight.forecast.effects import Action, Effect, Situation, own_pods
from raycontroller.kube.objects import format_time
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycronjob.planning import Plan, plan_pruning, plan_tick
from raycontroller.reconcilers.rayjob import machine
from raycontroller.reconcilers.rayjob.cleanup import due_policy
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.steps import Step

# The others turn on what Ray says.
_RULES_OF_THE_SPEC = (
    machine.mended,
    machine.resumed,
    machine.suspended,
    machine.past_deadline,
    machine.past_pre_running_deadline,
    machine.retargeted,
    machine.id_given,
)
_CLEANUPS = {
    "DeleteWorkers": "Its cluster's workers are deleted",
    "DeleteCluster": "Its cluster is deleted",
    "DeleteSelf": "The RayJob is deleted, with its cluster",
}


def job_effects(situation: Situation) -> Iterator[Effect]:
    family, edit = situation.family, situation.edit

    def observe(version: RayObject) -> Observed:
        return replace(family, resource=version).as_job(situation.now, situation.settings)

    def step_of(version: RayObject) -> Step | None:
        if (seen := observe(version)).invalid:
            raise seen.invalid
        rules = (rule for rule in machine.rules().get(seen.state, ()) if rule in _RULES_OF_THE_SPEC)
        return next(filter(None, (rule(seen) for rule in rules)), None)

    seen = observe(edit.after)
    pods = own_pods(*family.own_children)
    if seen.state in FINISHED:
        done = None if edit.before.paused and pods else due_policy(observe(edit.before))
        if (policy := due_policy(seen)) in _CLEANUPS and policy != done:
            spared = seen.head_pod.name if policy == "DeleteWorkers" and seen.head_pod else None
            causes = edit.causes(lambda version: due_policy(observe(version)))
            yield Effect(Action.STOP, _CLEANUPS[policy], causes, [name for name in pods if name != spared])
        yield Effect(Action.IN_PLACE, "The job has finished, and no edit runs it again; recreate it for that")
    elif step := step_of(edit.after):
        yield replace(_effect_of(step, seen, pods), causes=edit.causes(step_of))
    elif seen.state in (State.INITIALIZING, State.WAITING, State.RUNNING):
        yield Effect(Action.IN_PLACE, "The attempt goes on, and no Pod of its cluster restarts")
        if seen.cluster and (later := [it for it in edit.changes if it.path[1] == "rayClusterSpec"]):
            yield Effect(Action.IN_PLACE, "Only a later attempt gets the new cluster spec", later)


def _effect_of(step: Step, seen: Observed, pods: list[str]) -> Effect:
    anew = Action.RESTART if seen.spec.cluster_selector else Action.NEW_CLUSTER
    match step.state:
        case State.NEW if seen.spec.suspend:
            return Effect(Action.IN_PLACE, "It is valid now, and waits to be resumed")
        case State.NEW:
            return Effect(anew, "A new attempt starts")
        case State.RETRYING:
            return Effect(anew, step.message, pods=pods)
        case State.SUSPENDING:
            return Effect(Action.STOP, "It is suspended, which ends the attempt", pods=pods)
        case State.FAILED:
            return Effect(Action.STOP, f"It fails: {step.message}")
    return Effect(Action.IN_PLACE, f"It follows Ray job {seen.spec.job_id}")


def cron_job_effects(situation: Situation) -> Iterator[Effect]:
    family, edit, gates = situation.family, situation.edit, situation.settings.gates
    observed = family.as_cron_job(situation.now)

    def tick(version: RayObject) -> Plan:
        return plan_tick(*parse_cron_job(version.manifest, gates), observed)

    def pruned(version: RayObject) -> list[str]:
        return [job.name for job in plan_pruning(parse_cron_job(version.manifest, gates).spec, observed)]

    plan = tick(edit.after)
    if plan.replace:
        names = ", ".join(job.name for job in plan.replace)
        jobs = filter(None, (family.child(job.name) for job in plan.replace))
        pods = own_pods(*(cluster for job in jobs for cluster in job.own_children))
        yield Effect(Action.STOP, f"A tick that is due replaces RayJob {names}", edit.causes(tick), pods)
    elif plan.start:
        message = f"The tick of {format_time(plan.start)} starts a RayJob at once"
        yield Effect(Action.CREATE, message, edit.causes(lambda version: tick(version).start))
    if surplus := pruned(edit.after):
        message = f"Finished RayJobs are deleted: {', '.join(surplus)}"
        yield Effect(Action.IN_PLACE, message, edit.causes(pruned))
    yield Effect(Action.IN_PLACE, f"Only later RayJobs get the edit. {plan.ready.message}")
