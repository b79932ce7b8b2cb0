# Workers come when tasks need them, and go when idle. After an hour with no driver the head goes too.
# To resume: kubectl patch raycluster autoscaling --type=merge --patch '{"spec": {"idleSuspend": false}}'
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: autoscaling
spec:
  rayVersion: 2.61.0
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 60
  idleTerminationOptions:
    timeoutSeconds: 3600
    policy: Suspend
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # Keeps tasks off the head.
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
      minReplicas: 0
      maxReplicas: 5
      template:
        spec:
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {cpu: "1", memory: 1Gi}
