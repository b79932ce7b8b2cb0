"""What the operator reports about a RayCluster."""

from pydantic import Field

from raycontroller.api.model import Condition, Int32, Int64, Model, Quantity, Time, keyed_by


class HeadInfo(Model):
    pod_name: str = Field("", description="Name of the head Pod.")
    pod_ip: str = Field("", alias="podIP", description="Address of the head Pod.")
    service_name: str = Field("", description="Name of the head Service.")
    service_ip: str = Field(
        "", alias="serviceIP", description="Address of the head Service, or of the Pod if it is headless."
    )


class RayClusterStatus(Model):
    conditions: tuple[Condition, ...] = Field(
        (),
        description="The cluster's health. `Ready` says whether it works now, and names the cause if not.",
        json_schema_extra=keyed_by("type"),
    )
    state: str = Field(
        "", description="`ready` once all Pods have been ready, or `suspended`. Conditions say more."
    )
    state_transition_times: dict[str, Time] = Field({}, description="When each state was last entered.")
    reason: str = Field("", description="Not set. Conditions carry the reasons.")
    desired_worker_replicas: Int32 = Field(0, description="Worker Pods that the groups ask for.")
    min_worker_replicas: Int32 = Field(0, description="The fewest worker Pods that the groups allow.")
    max_worker_replicas: Int32 = Field(0, description="The most worker Pods that the groups allow.")
    available_worker_replicas: Int32 = Field(0, description="Worker Pods that are running.")
    ready_worker_replicas: Int32 = Field(0, description="Worker Pods that are running and ready.")
    outdated_pods: Int32 = Field(0, description="Pods that run an old template.")
    desired_cpu: Quantity | None = Field(None, alias="desiredCPU", description="CPU that the spec asks for.")
    desired_memory: Quantity | None = Field(None, description="Memory that the spec asks for.")
    desired_gpu: Quantity | None = Field(None, alias="desiredGPU", description="GPUs that the spec asks for.")
    desired_tpu: Quantity | None = Field(None, alias="desiredTPU", description="TPUs that the spec asks for.")
    head: HeadInfo = Field(HeadInfo(), description="Where the head is.")
    endpoints: dict[str, str] = Field(
        {}, description="The head Service's ports by name: the node port, or else the target port."
    )
    observed_generation: Int64 = Field(0, description="The `metadata.generation` that this status is about.")
    last_update_time: Time | None = Field(
        None, description="When this status was written.", json_schema_extra={"nullable": True}
    )
