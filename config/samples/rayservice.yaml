# One Serve application, on a cluster small enough for a laptop. From another Pod of the namespace:
#   curl http://greeter-serve-svc:8000/?name=you
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:app
        deployments:
          - name: Greeter
            num_replicas: 1
            user_config: {greeting: Hello}
  rayClusterConfig:
    rayVersion: 2.61.0
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              env:
                - {name: PYTHONPATH, value: /code}
              volumeMounts:
                - {name: code, mountPath: /code}
              resources:
                requests: {cpu: 500m, memory: 2Gi}
                limits: {cpu: "1", memory: 3Gi}
          volumes:
            - name: code
              configMap: {name: greeter}
---
# In production, put the code in the image, so that a new version of it is an upgrade.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeter.py: |
    import socket

    from ray import serve


    @serve.deployment
    class Greeter:
        def reconfigure(self, config):
            self.greeting = config["greeting"]

        def __call__(self, request):
            name = request.query_params.get("name", "world")
            return f"{self.greeting}, {name}, says {socket.gethostname()}"


    app = Greeter.bind()
