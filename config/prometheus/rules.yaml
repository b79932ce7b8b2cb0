apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: kuberay-operator
spec:
  groups:
    - name: ray-operator
      rules:
        # A replica that answers and is no standby leads. That holds with leader election off, too.
        - alert: RayOperatorNoLeader
          expr: |
            absent(
              up{ray_operator="ray-system/kuberay-operator"} == 1
              unless on (instance) leader_election_master_status{ray_operator="ray-system/kuberay-operator"} == 0
            )
          for: 5m
          labels: {severity: critical, ray_operator: ray-system/kuberay-operator}
          annotations:
            summary: No replica of the Ray operator ray-system/kuberay-operator is leading.
            runbook: docs/monitoring.md#rayoperatornoleader

        - alert: RayOperatorReconcileErrors
          expr: |
            sum by (ray_operator, controller) (
              rate(controller_runtime_reconcile_errors_total{ray_operator="ray-system/kuberay-operator"}[10m])
            ) / sum by (ray_operator, controller) (
              rate(controller_runtime_reconcile_total{ray_operator="ray-system/kuberay-operator"}[10m])
            ) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Over a tenth of the {{ $labels.controller }} controller's passes fail.
            runbook: docs/monitoring.md#rayoperatorreconcileerrors

        # Nobody works off a standby's queue.
        - alert: RayOperatorQueueBacklog
          expr: |
            sum by (ray_operator, controller) (
              workqueue_depth{ray_operator="ray-system/kuberay-operator"}
              unless on (instance) leader_election_master_status{ray_operator="ray-system/kuberay-operator"} == 0
            ) > 100
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Over 100 resources wait for the {{ $labels.controller }} controller.
            runbook: docs/monitoring.md#rayoperatorqueuebacklog

    # Every replica exports these series, hence `max`. It also drops `reason`, whose changes would restart
    # the wait. Where honorLabels is off, the resource's namespace is in exported_namespace.
    - name: ray-resources
      rules:
        - alert: RayClusterHeadStuck
          expr: |
            max by (ray_operator, namespace, exported_namespace, name) (
              kuberay_cluster_head_unready{ray_operator="ray-system/kuberay-operator", reason!="SchedulingGated"}
            )
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: RayCluster {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} has no ready head.
            runbook: docs/monitoring.md#rayclusterheadstuck

        - alert: RayServiceDown
          expr: |
            max by (ray_operator, namespace, exported_namespace, name) (
              kuberay_service_unready{ray_operator="ray-system/kuberay-operator", reason="ZeroServeEndpoints"}
            )
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: RayService {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} has stopped taking requests.
            runbook: docs/monitoring.md#rayservicedown

        - alert: RayServiceNotReady
          expr: |
            max by (ray_operator, namespace, exported_namespace, name) (
              kuberay_service_unready{ray_operator="ray-system/kuberay-operator", reason!="ZeroServeEndpoints"}
            )
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: RayService {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} does not become ready.
            runbook: docs/monitoring.md#rayservicenotready

        - alert: RayServiceDegraded
          expr: |
            max by (ray_operator, namespace, exported_namespace, name) (
              kuberay_service_condition_degraded{ray_operator="ray-system/kuberay-operator", condition="true"}
            )
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: RayService {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is degraded.
            runbook: docs/monitoring.md#rayservicedegraded

        - alert: RayServiceUpgradeStuck
          expr: |
            max by (ray_operator, namespace, exported_namespace, name) (
              kuberay_service_condition_upgrade_in_progress{ray_operator="ray-system/kuberay-operator", condition="true"}
              unless on (uid)
              kuberay_service_condition_awaiting_promotion{ray_operator="ray-system/kuberay-operator", condition="true"}
            )
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: RayService {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} has been upgrading for an hour.
            runbook: docs/monitoring.md#rayserviceupgradestuck

        # An upgrade that passes its deadline is no longer in progress, and shows here.
        - alert: RayServiceStalled
          expr: |
            max by (ray_operator, namespace, exported_namespace, name) (
              kuberay_service_condition_stalled{ray_operator="ray-system/kuberay-operator", condition="true", reason!~"UpgradeAborted|EditsHeld"}
            )
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: RayService {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} cannot carry out its spec.
            runbook: docs/monitoring.md#rayservicestalled
