"""Everything that touches PyTorch."""

# In a run, importing PyTorch installs the adapter. That has to happen before any module here is half loaded.
import torch  # noqa: F401
