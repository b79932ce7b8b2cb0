# A patch for Argo CD's ConfigMap:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file config/argocd/argocd-cm.yaml
data:
  # What Ray's autoscaler writes. Under a RayJob or RayService it writes to the RayCluster, which is not in Git.
  resource.customizations.ignoreDifferences.ray.io_RayCluster: |
    jqPathExpressions:
      - select(.spec.enableInTreeAutoscaling) | .spec.workerGroupSpecs[]?.replicas
      - select(.spec.enableInTreeAutoscaling) | .spec.workerGroupSpecs[]?.scaleStrategy
      - select(.spec.idleTerminationOptions) | .spec.idleSuspend

  # Argo CD runs this as Lua 5.1, without the string library.
  resource.customizations.health.ray.io_RayCluster: &health |
    local spec, status = obj.spec or {}, obj.status or {}

    local conditions, holds = {}, {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
      holds[condition.type] = condition.status == "True" and condition or nil
    end

    local function health(state, message)
      return {status = state, message = message or ""}
    end

    local function because(state, condition)
      if (condition.message or "") == "" then return health(state, condition.reason) end
      return health(state, condition.reason .. ": " .. condition.message)
    end

    -- The reasons that time can mend. An unschedulable Pod may be about to get a node, and one that
    -- its node ended is replaced at once.
    local passing = {
      Initializing = true, PodMissing = true, PodNotReady = true, PodTerminating = true,
      SchedulingGated = true, Unschedulable = true, Suspending = true, SuspendInProgress = true,
      WaitingForRedisCleanup = true,
      Evicted = true, Preempting = true, Shutdown = true, NodeShutdown = true, Terminated = true,
    }

    local function hindered(condition)
      return because(passing[condition.reason] and "Progressing" or "Degraded", condition)
    end

    local function readiness()
      local ready = conditions.Ready
      if not ready then return health("Progressing", "Not ready yet") end
      if holds.Ready then return because("Healthy", ready) end
      return hindered(ready)
    end

    local checks = {}

    function checks.RayCluster()
      -- With the gate RayClusterStatusConditions off, the state is all there is.
      if not status.conditions then
        return health(({ready = "Healthy", suspended = "Suspended"})[status.state or ""] or "Progressing")
      end
      if holds.RayClusterSuspended then return health("Suspended", "The cluster has no Pods") end
      local strategy = (spec.upgradeStrategy or {}).type
      if holds.Ready and (status.outdatedPods or 0) > 0 and (strategy or "None") ~= "None" then
        return health("Progressing", status.outdatedPods .. " Pods are yet to be replaced")
      end
      return readiness()
    end

    function checks.RayJob()
      local state = status.jobDeploymentStatus
      if holds.Failed then return because("Degraded", holds.Failed) end
      if state == "Failed" then return health("Degraded", status.message) end
      if state == "Complete" then
        return health(status.jobStatus == "SUCCEEDED" and "Healthy" or "Degraded", status.message)
      end
      return health(state == "Suspended" and "Suspended" or "Progressing", status.message)
    end

    function checks.RayService()
      -- An upgrade stands still while the spec is invalid.
      if (conditions.Ready or {}).reason == "ValidationFailed" then return readiness() end
      if holds.Suspended then return because("Suspended", holds.Suspended) end
      if holds.AwaitingPromotion then return because("Suspended", holds.AwaitingPromotion) end
      -- An upgrade may be the very cure for a degraded cluster, so its sync must not fail on that.
      local change = holds.RollbackInProgress or holds.UpgradeInProgress
      if change then return because("Progressing", change) end
      if holds.Degraded then return because("Degraded", holds.Degraded) end
      if holds.Ready then
        for name, application in pairs((status.activeServiceStatus or {}).applicationStatuses or {}) do
          if application.status ~= "RUNNING" then
            return health("Progressing", "Application " .. name .. " is " .. (application.status or "starting"))
          end
        end
      end
      return readiness()
    end

    function checks.RayCronJob()
      if spec.suspend then return health("Suspended", "No job is started") end
      -- A tick that was missed or has to wait is no fault of the spec.
      return conditions.Ready and because("Healthy", conditions.Ready) or readiness()
    end

    local paused = (obj.metadata.annotations or {})["ray.io/paused"]
    if paused == "true" or paused == "True" or paused == "TRUE" then
      return health("Suspended", "Paused by the annotation ray.io/paused")
    end
    -- A job that KubeRay refused stays as it is, and so never gets an observedGeneration.
    if status.jobDeploymentStatus == "ValidationFailed" and not status.observedGeneration then
      return health("Degraded", status.message)
    end
    -- MultiKueue copies the status of another cluster's object, whose generation is its own.
    local is_copy = spec.managedBy == "kueue.x-k8s.io/multikueue"
    if not is_copy and (status.observedGeneration or 0) < (obj.metadata.generation or 1) then
      return health("Progressing", "The operator has not seen this spec yet")
    end
    -- Edits that are held since the switch from KubeRay leave it running as it did.
    if holds.Stalled and holds.Stalled.reason ~= "EditsHeld" then return hindered(holds.Stalled) end
    return checks[obj.kind]()
  resource.customizations.health.ray.io_RayJob: *health
  resource.customizations.health.ray.io_RayService: *health
  resource.customizations.health.ray.io_RayCronJob: *health
