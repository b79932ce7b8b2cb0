"""Request bodies for the API server's tests: small valid bases, to which a case adds what it is about."""

SERVE_CONFIG = "applications:\n  - name: shop\n    import_path: shop:graph\n"

LEGACY_SERVICE = {
    "name": "shop",
    "user": "team.shop",
    "serveDeploymentGraphSpec": {
        "importPath": "shop.graph",
        "runtimeEnv": 'env_vars:\n  CURRENCY: "EUR"',
        "serveConfigs": [
            {"deploymentName": "Tea", "replicas": 1, "userConfig": "price: 3", "actorOptions": {"cpus": 0.1}},
            {
                "deploymentName": "Coffee",
                "replicas": 2,
                "userConfig": "price: 2",
                "actorOptions": {"cpus": 0.1},
            },
            {"deploymentName": "Counter", "replicas": 1, "routePrefix": "/", "actorOptions": {"cpus": 0.1}},
        ],
    },
    "clusterSpec": {
        "headGroupSpec": {
            "computeTemplate": "small",
            "image": "rayproject/ray:2.61.0",
            "rayStartParams": {"dashboard-host": "0.0.0.0"},
        },
        "workerGroupSpec": [
            {
                "groupName": "workers",
                "computeTemplate": "small",
                "image": "rayproject/ray:2.61.0",
                "replicas": 1,
                "minReplicas": 1,
                "maxReplicas": 2,
            }
        ],
    },
}
"""As older clients send it: no namespace, no version, and `cpus`."""


def template(name="small", **fields):
    return {"name": name, "cpu": 1, "memory": 3, **fields}


def head(**fields):
    return {"computeTemplate": "small", "rayStartParams": {"dashboard-host": "0.0.0.0"}, **fields}


def worker(name="workers", **fields):
    return {"groupName": name, "computeTemplate": "small", "replicas": 1, "maxReplicas": 2, **fields}


def cluster_spec(head_group=None, workers=None, **fields):
    return {
        "headGroupSpec": head_group or head(),
        "workerGroupSpec": [worker()] if workers is None else workers,
        **fields,
    }


def cluster(name="demo", spec=None, **fields):
    return {"name": name, "user": "ada", "version": "2.61.0", "clusterSpec": spec or cluster_spec(), **fields}


def job(name="demo", spec=None, **fields):
    return cluster(name, spec, **{"entrypoint": "python train.py", **fields})


def service(name="demo", spec=None, **fields):
    return cluster(name, spec, **{"serveConfigV2": SERVE_CONFIG, **fields})


VOLUMES = [
    {"name": "claim", "mountPath": "/a", "volumeType": 0, "source": "data", "readOnly": True},
    {
        "name": "host",
        "mountPath": "/b",
        "volumeType": 1,
        "source": "/etc/x",
        "hostPathType": 1,
        "mountPropagationMode": 1,
    },
    {
        "name": "scratch",
        "mountPath": "/c",
        "volumeType": 2,
        "storage": "5Gi",
        "storageClassName": "fast",
        "accessMode": 2,
    },
    {"name": "code", "mountPath": "/d", "volumeType": 3, "source": "code", "items": {"a.py": "main.py"}},
    {"name": "keys", "mountPath": "/e", "volumeType": 4, "source": "keys", "items": {"id": "id_rsa"}},
    {"name": "small", "mountPath": "/f", "volumeType": 5, "storage": "1Gi"},
    {"name": "any", "mountPath": "/g", "volumeType": 5},
]
ENVIRONMENT = {
    "values": {"MODE": "fast", "EMPTY": ""},
    "valuesFrom": {
        "A": {"name": "settings", "key": "a"},
        "B": {"source": 1, "name": "keys", "key": "b"},
        "C": {"source": 2, "name": "ray-head", "key": "limits.cpu"},
        "D": {"source": 3, "key": "spec.nodeName"},
    },
}
_GROUP = {
    "image": "example/ray:1",
    "imagePullPolicy": "Always",
    "imagePullSecret": "registry",
    "serviceAccount": "runner",
    "rayStartParams": {"num-cpus": "0"},
    "environment": ENVIRONMENT,
    "volumes": VOLUMES,
    "labels": {"team": "a"},
    "annotations": {"note": "b"},
    "securityContext": {"privileged": False, "capabilities": {"add": ["IPC_LOCK"], "drop": ["ALL"]}},
}
FULL_CLUSTER_SPEC = cluster_spec(
    head(serviceType="NodePort", enableIngress=True, **_GROUP),
    [worker(minReplicas=1, **_GROUP)],
    headServiceAnnotations={"lb": "internal"},
    enableInTreeAutoscaling=True,
    autoscalerOptions={
        "idleTimeoutSeconds": 30,
        "upscalingMode": "Conservative",
        "image": "example/autoscaler:1",
        "imagePullPolicy": "Always",
        "cpu": "1",
        "memory": "1Gi",
        "envs": {"values": {"LEVEL": "debug"}, "valuesFrom": {"keys": {"source": 1, "name": "keys"}}},
        "volumes": [VOLUMES[3]],
    },
)
"""Every field, written as a reply writes it."""
