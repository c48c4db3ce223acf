"""Reaches each Python that a test starts. The collector takes a quarter of a framework's import and exit."""

import atexit
import gc

gc.set_threshold(1000000)
if hasattr(gc, "freeze"):
    atexit.register(gc.freeze)
