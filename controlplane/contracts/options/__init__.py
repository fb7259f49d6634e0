"""What each kind of run takes. A module here is a kind; `workers/jobs/` has its job under the same name.

The command's options, the admin's form and the API's schema are all made from these structs.
"""

import pkgutil
from importlib import import_module
from typing import Any, ClassVar

import msgspec

from controlplane.contracts.errors import InputError


class RunOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Check values in `__post_init__`, raising InputError. Options are stored, so they hold no secrets.

    Describe each field with `Annotated[..., Meta(description=...)]`. `Meta(extra={"artifact": KIND})`
    marks the id of a stored artifact, which forms offer as a choice or an upload.
    """

    title: ClassVar[str]
    queue: ClassVar[str] = "jobs"
    resumable: ClassVar[bool] = False  # another worker carries on if its own dies
    internal: ClassVar[bool] = False  # only started by another run

    @property
    def kind(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @property
    def source(self) -> str:
        """live, replay, simulation or synthetic."""
        return "simulation"

    @property
    def label(self) -> str:
        """The run's name, unless the user gives one."""
        return self.title

    @property
    def needs_administrator(self) -> bool:
        """It writes to a cluster, or names an address or a file for the server to read."""
        return False


def kinds() -> dict[str, type[RunOptions]]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name: import_module(f"{__name__}.{name}").Options for name in names}


def parse_options(kind: str, values: Any) -> RunOptions:
    known = kinds()
    if kind not in known:
        raise InputError(f"there is no kind of run called {kind!r}; there are {', '.join(known)}")
    try:
        return msgspec.convert(values, known[kind])
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from error
