# No role is bound to it: every call runs with its caller's token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kuberay-apiserver
