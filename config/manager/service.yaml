apiVersion: v1
kind: Service
metadata:
  name: kuberay-operator
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
spec:
  selector:
    app.kubernetes.io/name: kuberay
    app.kubernetes.io/component: kuberay-operator
  ports:
    - name: http
      port: 8080
      targetPort: http
