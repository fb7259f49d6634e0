"""Runs with all their records, as one portable file.

The file is gzip over JSON lines: a header, then one line for each row, parents first. It is plain data,
gzip's checksum finds damage, and a file is checked to its end before its first row is written.
"""

from controlplane.records.snapshots.export import export_snapshot
from controlplane.records.snapshots.restore import import_snapshot
from controlplane.records.snapshots.rows import SUFFIX, artifact_fields

__all__ = ["SUFFIX", "artifact_fields", "export_snapshot", "import_snapshot"]
