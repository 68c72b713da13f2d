"""Manifest files, as people write them: read, checked, and brought up to today's version."""

from muster.client.manifests.errors import ManifestError
from muster.client.manifests.manifest import Manifest
from muster.client.manifests.reader import Source, read_manifests

__all__ = ["Manifest", "ManifestError", "Source", "read_manifests"]
