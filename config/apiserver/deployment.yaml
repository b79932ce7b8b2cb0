apiVersion: apps/v1
kind: Deployment
metadata:
  name: kuberay-apiserver
spec:
  # It keeps no state, so any number of replicas can serve.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: kuberay-apiserver
  template:
    metadata:
      labels:
        app.kubernetes.io/component: kuberay-apiserver
    spec:
      serviceAccountName: kuberay-apiserver
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumes:
        - name: tls
          secret: {secretName: kuberay-apiserver-tls, optional: true}
      containers:
        - name: kuberay-apiserver
          image: raycontroller
          imagePullPolicy: IfNotPresent
          command: [raycontroller, apiserver]
          args:
            - --cert-dir=/etc/raycontroller/tls
            - --metrics-addr=:8080
            - --health-probe-bind-address=:8082
          volumeMounts:
            - {name: tls, mountPath: /etc/raycontroller/tls, readOnly: true}
          ports:
            - {name: api, containerPort: 8888}
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8082}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          # New connections keep arriving until every node has heard that this Pod is leaving.
          lifecycle:
            preStop:
              exec: {command: [sleep, "3"]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
