"""The command line: parse, call, print."""

import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError

import crosstally as ct
from crosstally.cli.printing import say

# Each command is the function `<name>_command` in the module `crosstally.cli.<name>`.
_COMMANDS = (
    "analyze",
    "show",
    "test",
    "outliers",
    "count",
    "sample",
    "plot",
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Exits 2 for bad input, 3 for a job that could not be finished."""
    app = App(name="crosstally", help=ct.__doc__, version=ct.__version__)
    for name in _COMMANDS:
        app.command(f"crosstally.cli.{name}:{name}_command", name=name)
    compile_log = logging.getLogger("crosstally.compile")
    compile_log.setLevel(logging.INFO)
    compile_log.handlers = [_CompileNotice()]
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits, which would report the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ct.InputError, CycloptsError) as error:
        say(f"error: {error}")
        return 2
    except (ct.CrosstallyError, OSError) as error:
        say(f"error: {error}")
        return 3
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 0


class _CompileNotice(logging.Handler):
    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            say("compiling for this machine; later runs start at once")
        self.said = True
