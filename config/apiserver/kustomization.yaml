# Apply config/default first: it has the namespace and the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ray-system
resources:
  - service_account.yaml
  - caller_roles.yaml
  - deployment.yaml
  - service.yaml
labels:
  - pairs:
      app.kubernetes.io/name: kuberay-apiserver
      app.kubernetes.io/component: kuberay-apiserver
# Point this at the image that you built and pushed.
images:
  - name: raycontroller
    newName: raycontroller
    newTag: latest
