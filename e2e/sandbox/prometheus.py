"""A real Prometheus in the sandbox, which finds the operator through its metrics Service."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import yaml

from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE
from e2e.sandbox.processes import succeeds
from e2e.sandbox.sandbox import Sandbox

ADDRESS = "127.0.0.1:9090"


@contextmanager
def prometheus(sandbox: Sandbox) -> Iterator[Callable[[str], list[float]]]:
    """Yield a function that gives the value of each series that a PromQL query returns."""

    def query(expression: str) -> list[float]:
        answer = sandbox.fetch(f"http://{ADDRESS}/api/v1/query?{urlencode({'query': expression})}")
        return [float(series["value"][1]) for series in json.loads(answer)["data"]["result"]]

    discovery = {
        "role": "endpoints",
        "kubeconfig_file": str(sandbox.kubeconfig),
        "namespaces": {"names": [OPERATOR_NAMESPACE]},
    }
    port = ["__meta_kubernetes_service_name", "__meta_kubernetes_endpoint_port_name"]
    job = {
        "job_name": OPERATOR_NAME,
        "scrape_interval": "1s",
        "kubernetes_sd_configs": [discovery],
        "relabel_configs": [{"source_labels": port, "regex": f"{OPERATOR_NAME};http", "action": "keep"}],
    }
    with tempfile.TemporaryDirectory(dir=sandbox.directory) as data:
        config = Path(data, "prometheus.yaml")
        config.write_text(yaml.safe_dump({"scrape_configs": [job]}))
        flags = (f"--config.file={config}", f"--storage.tsdb.path={data}", f"--web.listen-address={ADDRESS}")
        with sandbox.serve("prometheus", *flags) as server:
            server.wait_until(lambda: succeeds(query, "up"))
            yield query
