import asyncio
import os
import re
import sys
from pathlib import Path

from raycontroller.kube.objects import Key
from raycontroller.kube.resources import CONFIG_MAPS, EVENTS
from tests.integration.runtime.rig import eventually, listed

PAGE = (Path(__file__).parents[3] / "docs" / "runtime.md").read_text()


async def test_the_controller_on_the_page_keeps_a_copy_in_capitals(admin, control_plane, namespace):
    source, copy = Key(namespace, "greeting"), Key(namespace, "greeting-loud")

    async def copy_holding(**data):
        found = await admin.find(CONFIG_MAPS, copy)
        return found and found.get("data") == data and found

    (program,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    environment = os.environ | {"KUBECONFIG": str(control_plane.kubeconfig)}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program, namespace, env=environment)
    try:
        metadata = source._asdict() | {"labels": {"example.com/shout": "source"}}
        await admin.create(CONFIG_MAPS, {"metadata": metadata, "data": {"a": "hello"}})
        await eventually(lambda: copy_holding(a="HELLO"))

        await admin.patch(CONFIG_MAPS, source, {"data": {"a": None, "b": "again"}})
        made = await eventually(lambda: copy_holding(b="AGAIN"))

        await admin.delete(CONFIG_MAPS, copy, made["metadata"]["uid"])
        await eventually(lambda: copy_holding(b="AGAIN"))
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
    assert process.returncode == 0
    assert {event["reason"] for event in await listed(admin, EVENTS, namespace)} == {"Copied"}
