"""A file that appears whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from controlplane.contracts.errors import writing


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields the path to write to."""
    with writing(path), TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        yield partial
        partial.replace(path)
