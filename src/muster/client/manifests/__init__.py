"""Reading manifest files, validating them, and converting old API versions to the current one."""

from muster.client.manifests.errors import ManifestError
from muster.client.manifests.manifest import Manifest
from muster.client.manifests.reader import Source, read_manifests

__all__ = ["Manifest", "ManifestError", "Source", "read_manifests"]
