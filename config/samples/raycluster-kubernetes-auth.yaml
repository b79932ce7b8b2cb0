# Ray asks Kubernetes about each token. Whoever has the verb ray:write on the RayCluster may use it.
# Outside the namespace `default`, change the namespace in the ClusterRoleBinding.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: guarded
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token
    enableK8sTokenAuth: true
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # Keeps tasks off the head.
    template:
      spec:
        serviceAccountName: guarded
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              requests: {cpu: 500m, memory: 2Gi}
              limits: {cpu: "1", memory: 3Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 0
      maxReplicas: 5
      template:
        spec:
          serviceAccountName: guarded
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: guarded
---
# Lets Ray's Pods have tokens reviewed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: guarded-reviews-tokens
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: guarded, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: guarded-user
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    resourceNames: [guarded]
    verbs: ["ray:write"]
---
# Ray's Pods are users of their own cluster. Add your people here.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: guarded-users
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: guarded-user}
subjects:
  - {kind: ServiceAccount, name: guarded}
