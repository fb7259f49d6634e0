"""The command line. Each module here is a command; what it needs only to run is a lazy import."""

import atexit
import gc
import os
import pkgutil
import sys
from importlib import import_module
lazy import resource

import click
lazy from django.core.management import execute_from_command_line, get_commands

from controlplane.contracts.errors import InputError
lazy from controlplane.config.startup import open_database, setup_django


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = (module.name for module in pkgutil.iter_modules(__path__))
        return [name.replace("_", "-") for name in modules if not name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return _django_command(cmd_name)
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        command.name = cmd_name
        return command


def _django_command(name: str) -> click.Command | None:
    @click.command(name, add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def command(arguments: tuple[str, ...]) -> None:
        if "migrat" not in name and name != "check":
            open_database()
        execute_from_command_line(["cloud-orchestrator", name, *arguments])

    setup_django()
    return command if name in get_commands() else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="cloud-orchestrator")
def cli() -> None:
    """Replay your traffic against the best HPA, take advice on a cluster, then hand over control.

    Django's own commands, such as createsuperuser and check, work here too.

    \b
    Example:
      cloud-orchestrator replay requests.csv
      cloud-orchestrator serve
    """


def _tame_native_libraries() -> None:
    # Idle BLAS threads spin, and our matrices are too small to gain from them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        # Each thread's allocator arena reserves address space, which `ulimit -v` counts as memory.
        if (
            resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
            and "MALLOC_ARENA_MAX" not in os.environ
        ):
            one_arena = {"MALLOC_ARENA_MAX": "1", "_RJEM_MALLOC_CONF": "narenas:1"}
            os.execve(sys.executable, sys.orig_argv, os.environ | one_arena)  # glibc reads it only at start


def _spare_the_collector() -> None:
    """Libraries load many lasting objects, and looking through them would take a third of a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main() -> None:
    _tame_native_libraries()
    _spare_the_collector()
    try:
        status = cli(prog_name="cloud-orchestrator", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except (InputError, click.ClickException) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"error: {' '.join(message.splitlines())}", err=True)
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    else:
        sys.exit(status if isinstance(status, int) else 0)
