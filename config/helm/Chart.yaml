apiVersion: v2
name: raycontroller
description: A Kubernetes operator for Ray, and a drop-in replacement for KubeRay
version: 0.4.0
appVersion: "0.4.0"
