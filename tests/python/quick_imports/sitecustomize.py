"""Reaches each Python that a test starts. The collector takes a quarter of a framework's import and exit.

Triton then reports leaks as it exits. A test that needs a clean stderr calls `collect_garbage_as_usual`.
"""

import atexit
import gc

gc.set_threshold(1000000)
if hasattr(gc, "freeze"):
    atexit.register(gc.freeze)
