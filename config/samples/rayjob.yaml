# Starts a cluster, runs one job on it, and deletes the cluster. `kubectl logs job/sample` shows the output.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sample
spec:
  entrypoint: |
    python -c '
    import os, ray
    square = ray.remote(lambda number: number ** 2)
    print(os.environ["GREETING"], sum(ray.get([square.remote(number) for number in range(10)])))'
  runtimeEnvYAML: |
    env_vars:
      GREETING: The first ten squares add up to
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {cpu: "1", memory: 3Gi}
