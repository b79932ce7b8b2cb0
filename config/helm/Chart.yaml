apiVersion: v2
name: raycontroller
description: A Kubernetes operator for Ray, and a drop-in replacement for KubeRay
version: 0.3.1
appVersion: "0.3.1"
