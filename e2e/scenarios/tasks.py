"""Ray tasks that run until the test lets them end, so that no test depends on how fast the machine is."""

import json
from concurrent.futures import ThreadPoolExecutor

from e2e.namespace import name_of, wait_until

_DRIVER = """
    import json, os, socket, time, ray

    @ray.remote(num_cpus=1, max_retries=0)
    def hold():
        open("/tmp/held", "w").close()
        time.sleep({seconds})
        while os.path.exists("/tmp/held"):
            time.sleep(0.1)
        return socket.gethostname()

    ray.init(logging_level="error", log_to_driver=False)
    print(json.dumps(ray.get([hold.remote() for _ in range({count})])))
"""

_FIND_HELD = ("find", "/tmp", "-maxdepth", "1", "-name", "held")

_HOST_OF_A_TASK = """
    import socket, ray
    ray.init(logging_level="error", log_to_driver=False)
    print(ray.get(ray.remote(lambda: socket.gethostname()).remote()))
"""


def assert_a_worker_runs_a_task(namespace, cluster):
    assert namespace.python(cluster, _HOST_OF_A_TASK) in map(name_of, namespace.workers(cluster))


class HeldTasks:
    """Each takes a whole one-CPU worker for at least `seconds`, and is never retried."""

    def __init__(self, namespace, cluster, count, seconds=0):
        self._namespace, self._cluster, self._count = namespace, cluster, count
        code = _DRIVER.format(count=count, seconds=seconds)
        self._driver = ThreadPoolExecutor(1).submit(namespace.python, cluster, code, timeout=300)

    def running(self):
        """Wait until all have started, and return their Pods' names."""

        def holders():
            if self._driver.done():
                raise RuntimeError(f"The driver ended early: {self._driver.exception()}")
            pods = [name_of(pod) for pod in self._namespace.workers(self._cluster)]
            held = [pod for pod in pods if self._namespace.kubectl("exec", pod, "--", *_FIND_HELD)]
            assert len(held) == self._count, pods
            return sorted(held)

        return wait_until(f"{self._count} tasks run", holders)

    def release(self, *pods):
        for pod in pods:
            # The Pod may stop before this command has returned, so the release follows it.
            self._namespace.kubectl("exec", pod, "--", "sh", "-c", "(sleep 0.5; rm /tmp/held) >&- 2>&- &")

    def results(self):
        """The names of the Pods on which they ended. Raises if one was lost."""
        return sorted(json.loads(self._driver.result().splitlines()[-1]))
