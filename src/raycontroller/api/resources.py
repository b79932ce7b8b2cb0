"""The kinds of the ray.io group."""

from raycontroller.kube.resources import Resource

RAY_CLUSTERS = Resource("ray.io/v1", "RayCluster", "rayclusters")
RAY_CRON_JOBS = Resource("ray.io/v1", "RayCronJob", "raycronjobs")
RAY_JOBS = Resource("ray.io/v1", "RayJob", "rayjobs")
RAY_SERVICES = Resource("ray.io/v1", "RayService", "rayservices")
