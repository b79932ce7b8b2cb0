# Roles for callers, bound to nobody. A RoleBinding grants one in a namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kuberay-apiserver-editor
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get, list, watch, create, update, patch, delete]
  # Compute templates.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, create, delete]
  # Without these three, replies lack Events and addresses.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kuberay-apiserver-submitter
rules:
  - apiGroups: [ray.io]
    resources: [rayclusters]
    verbs: [get]
  # The head Pod tells which Secret has Ray's token. To narrow this, list those Secrets in resourceNames.
  - apiGroups: [""]
    resources: [pods, secrets, services]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/proxy, services/proxy]
    verbs: [get, create, update, delete]
