"""What `render` and `plan` do alike with their files: read them all, and tell every mistake."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.errors import Problem
from raycontroller.cli.manifest_files import BadFile, Written, expand, read_resources
from raycontroller.cli.terminal import print_lines
from raycontroller.insight.kinds import OLD_VERSION
from raycontroller.insight.rendering import SUFFIX
from raycontroller.kube.objects import Manifest

# The schemas are slow to load, and `plan` needs them only to place the server's refusals.
lazy from raycontroller.insight.admission import UNKNOWN, admit

MAX_COMPLAINTS = 50


@dataclass
class Files:
    flags: Mapping[str, Any]
    complaints: list[str] = field(default_factory=list)

    def resources(self) -> list[Written]:
        found = []
        for name in expand(self.flags["files"], recursive=self.flags["recursive"]):
            try:
                found += read_resources(name)
            except BadFile as error:
                self.complaints += error.args
        if not (found or self.complaints):
            self.complaints.append(
                "raycontroller: the input has no RayCluster, RayJob, RayService or RayCronJob"
            )
        return found

    @contextmanager
    def noting(self, written: Written) -> Iterator[None]:
        """A mistake ends the block and becomes a complaint, so that the next resource is checked too."""
        try:
            yield
        except InvalidSpec as invalid:
            self.complaints.append(written.complaint(invalid.field, invalid.message))
        except BadFile as error:
            self.complaints += error.args

    def placed(self, written: Written, namespace: str) -> Manifest:
        """With a name, and with `namespace` unless it has its own."""
        metadata, chosen = written.manifest["metadata"], self.flags["namespace"]
        namespace = metadata.get("namespace") or namespace
        if chosen and chosen != namespace:
            raise written.refusal([Problem("metadata.namespace", f"is not {chosen}, which -n asks for")])
        name = metadata.get("name") or metadata["generateName"] + SUFFIX
        return written.manifest | {"metadata": metadata | {"name": name, "namespace": namespace}}

    def complain(self) -> bool:
        """Whether there was anything to print."""
        more = len(self.complaints) - MAX_COMPLAINTS
        print_lines(self.complaints[:MAX_COMPLAINTS], err=True)
        if more > 0:
            print_lines([f"and {more} more"], err=True)
        return bool(self.complaints)


def admitted(written: Written, manifest: Manifest) -> Manifest:
    """As the API server would store it. Raises BadFile."""
    stored, problems = admit(manifest)
    if manifest["apiVersion"] == OLD_VERSION:
        dropped = [each for each in problems if each.message.startswith(UNKNOWN)]
        notes = (
            written.complaint(each.field, f"{OLD_VERSION} drops it, as it {each.message}") for each in dropped
        )
        print_lines((f"warning: {note}" for note in notes), err=True)
        problems = [each for each in problems if not each.message.startswith(UNKNOWN)]
    if problems:
        raise written.refusal(problems)
    return stored
