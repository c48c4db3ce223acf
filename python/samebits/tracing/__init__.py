"""Records a process for `samebits check` and `samebits record`."""
