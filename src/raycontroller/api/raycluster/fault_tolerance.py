"""Where the head keeps its state, so that the cluster outlives a head Pod."""

from typing import Literal

from pydantic import Field

from raycontroller.api.model import EnvVarSource, Model, Quantity, immutable

GCS_STORAGE_VOLUME = "gcs-storage"
GCS_STORAGE_PATH = "/data/gcs"


class RedisCredential(Model):
    value: str = Field(
        "", description="The text itself, visible to anyone who can read this resource.", repr=False
    )
    value_from: EnvVarSource | None = Field(None, description="Where to read it from, usually a Secret.")


class GcsStorage(Model):
    claim_name: str = Field(
        "",
        description="Your own PersistentVolumeClaim, which the operator never changes. "
        "Without it, the operator creates `<cluster>-gcs-pvc`.",
    )
    size: Quantity | None = Field(None, description="Size of the created claim. 1Gi by default.")
    storage_class_name: str | None = Field(None, description="Storage class of the created claim.")
    access_modes: tuple[str, ...] = Field(
        (), description="Access modes of the created claim. `ReadWriteOnce` by default."
    )
    sub_path: str = Field("", description="Directory in the volume to use. Its root by default.")
    deletion_policy: Literal["DeleteWithCluster", "Retain"] = Field(
        "DeleteWithCluster", description="What becomes of the created claim when the cluster is deleted."
    )


class GcsFaultToleranceOptions(Model):
    backend: Literal["redis", "rocksdb"] = Field(
        "redis",
        description="An external Redis, or RocksDB on a volume, which needs the feature gate "
        "`GCSFaultToleranceEmbeddedStorage`. Immutable.",
        json_schema_extra=immutable(),
    )
    redis_address: str = Field(
        "", description="Redis's `host:port`, or `rediss://host:port` for TLS.", repr=False
    )
    redis_username: RedisCredential | None = Field(None, description="The user to log in to Redis as.")
    redis_password: RedisCredential | None = Field(None, description="The password for Redis.")
    external_storage_namespace: str = Field(
        "", description="Sets this cluster's data apart from others' in Redis. The cluster's UID by default."
    )
    storage: GcsStorage | None = Field(None, description="The volume for the `rocksdb` backend.")
