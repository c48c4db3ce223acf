"""Reaches each Python that a test starts. A quarter of a framework's import and exit goes on the collector."""

import atexit
import gc

gc.set_threshold(1000000)
if hasattr(gc, "freeze"):
    atexit.register(gc.freeze)
