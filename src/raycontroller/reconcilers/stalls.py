"""Adds to a dry run's report the one condition that asks for a person."""

from raycontroller.informers.informer import Informer
from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import REHEARSAL, Write
from raycontroller.reconcilers.objects import RayObject
from raycontroller.runtime.conditions import STALLED, Condition, find_condition
from raycontroller.runtime.reconcile import Reconcile, Result

_HELD = "Ignored by KubeRay"
"""Begins the end of a message that names held edits. What comes before it may quote a Serve config."""


def telling_stalls(resources: Informer[RayObject], reconcile: Reconcile) -> Reconcile:
    def stall_of(key: Key) -> Condition | None:
        resource = resources.get(key)
        return find_condition(resource.status, STALLED) if resource else None

    async def reconcile_and_tell(key: Key) -> Result:
        before = stall_of(key)
        try:
            return await reconcile(key)
        finally:
            if (rehearsal := REHEARSAL.get()) and (stall := stall_of(key)) and stall != before:
                _, held, edits = stall.message.partition(_HELD)
                note = f"{stall.reason}. {held}{edits}" if held else stall.reason
                rehearsal.writes.append(Write("set", "condition", stall.type, note=note))

    return reconcile_and_tell
