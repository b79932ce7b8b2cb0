apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ray-system
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
labels:
  - pairs:
      app.kubernetes.io/name: kuberay
      app.kubernetes.io/component: kuberay-operator
# Point this at the image that you built and pushed.
images:
  - name: raycontroller
    newName: raycontroller
    newTag: latest
