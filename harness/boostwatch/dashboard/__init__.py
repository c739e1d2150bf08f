"""The history, as an asv site. See docs/dashboard.md."""

import importlib
import multiprocessing

# Importing asv makes a lock. Unless it is one for forking, `kill -9` leaves it in /dev/shm.
_callers_method = multiprocessing.get_start_method(allow_none=True)
multiprocessing.set_start_method("fork", force=True)
try:
    importlib.import_module("asv")
finally:
    multiprocessing.set_start_method(_callers_method, force=True)
