# The API's port answers once the Secret kuberay-apiserver-tls exists. Until then, use kubectl port-forward.
apiVersion: v1
kind: Service
metadata:
  name: kuberay-apiserver
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
spec:
  selector:
    app.kubernetes.io/component: kuberay-apiserver
  ports:
    - name: api
      port: 8888
      targetPort: api
    - name: metrics
      port: 8080
      targetPort: metrics
