"""A reproducible benchmark and regression harness for XGBoost's GPU trainer. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each is imported at its first use, so that --help and workers start at once.
_COMMANDS = "accept bisect capacity compare doctor hunt nightly plan publish report repro run"
_MODULES = {
    **{name: f"commands.{name}" for name in _COMMANDS.split()},
    **dict.fromkeys(["BadInputError", "BoostwatchError", "CannotMeasureError", "Exit"], "errors"),
    "Completed": "commands.calling",
    "Inputs": "spec.workloads",
}

if TYPE_CHECKING:
    from boostwatch.commands.accept import accept as accept
    from boostwatch.commands.bisect import bisect as bisect
    from boostwatch.commands.calling import Completed as Completed
    from boostwatch.commands.capacity import capacity as capacity
    from boostwatch.commands.compare import compare as compare
    from boostwatch.commands.doctor import doctor as doctor
    from boostwatch.commands.hunt import hunt as hunt
    from boostwatch.commands.nightly import nightly as nightly
    from boostwatch.commands.plan import plan as plan
    from boostwatch.commands.publish import publish as publish
    from boostwatch.commands.report import report as report
    from boostwatch.commands.repro import repro as repro
    from boostwatch.commands.run import run as run
    from boostwatch.errors import BadInputError as BadInputError
    from boostwatch.errors import BoostwatchError as BoostwatchError
    from boostwatch.errors import CannotMeasureError as CannotMeasureError
    from boostwatch.errors import Exit as Exit
    from boostwatch.spec.workloads import Inputs as Inputs
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'boostwatch' has no attribute {name!r}")
        return getattr(import_module(f"boostwatch.{_MODULES[name]}"), name)

    def __dir__():
        return [*globals(), *_MODULES]
