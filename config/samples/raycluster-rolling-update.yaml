# An edit of the workers' template replaces them one at a time, and each first finishes its running tasks.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rolling
spec:
  rayVersion: 2.61.0
  upgradeStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # Keeps tasks off the head.
    podDisruptionBudget: {maxUnavailable: 0} # A node drain waits until you delete the head yourself.
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              requests: {cpu: 500m, memory: 2Gi}
              limits: {cpu: "1", memory: 3Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 5
      podDisruptionBudget: {maxUnavailable: 1}
      template:
        spec:
          terminationGracePeriodSeconds: 600 # Longer than your longest task.
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {cpu: "1", memory: 1Gi}
