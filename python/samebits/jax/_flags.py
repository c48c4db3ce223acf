"""Holds XLA's flags against the user's own. src/launch/xla_flags.c lists them."""

from __future__ import annotations

import os
from typing import Any

from samebits import _frames, _launch, _notes

# In JAX 0.11 this pass runs whatever its own flag says.
_DISABLED, _WRONG_PASS = "xla_disable_hlo_passes", "scatter_determinism_expander"


def hold(options: Any) -> None:
    """`options` are one compilation's. They start from XLA_FLAGS, and their overrides come on top."""
    overrides = dict(options.env_option_overrides)
    asked = {
        "XLA_FLAGS": os.environ.get("XLA_FLAGS", ""),
        "compiler_options": " ".join(f"--{name}={value!r}" for name, value in overrides.items()),
    }
    for source, flags in asked.items():
        if overruled := _launch.overruled_xla_flags(_frames.printable(flags).encode()):
            _notes.note("switch", source, overruled)
    overrides |= dict(_launch.held_xla_flags())
    disabled = overrides.get(_DISABLED, getattr(options.executable_build_options.debug_options, _DISABLED))
    overrides[_DISABLED] = ",".join(filter(None, dict.fromkeys([*disabled.split(","), _WRONG_PASS])))
    options.env_option_overrides = list(overrides.items())
