"""Notes and errors that name the user's line, also from inside AutoGraph's translation of it."""

from __future__ import annotations

from tensorflow.python.util import tf_stack

from samebits import _frames, _launch, _notes


def _line() -> tuple[str, int] | None:
    frame = next(filter(_frames.is_users, _frames.callers()), None) or _frames.caller(
        "tensorflow", "keras", "tf_keras", "contextlib"
    )
    if frame is None:
        return None
    line = (frame.f_code.co_filename, frame.f_lineno)
    translations = tf_stack._source_mapper_stacks[tf_stack._get_thread_key()][-1].get_effective_source_map()
    file, number, *_ = translations.get(line, line)
    return file, number


def note(name: str, detail: str) -> None:
    line = _line()
    _notes.note(name, _frames.printable(f"{line[0]}:{line[1]}") if line else "TensorFlow", detail)


def refuse(obstacle: str, op: str, *, can_pass: bool = True) -> None:
    """Raises or, under --warn-only, warns. src/launch/tensorflow_ops.c has the obstacles."""
    line = _line()
    at = line and _frames.quoted(*line)
    message = _launch.tensorflow_refusal(obstacle, op, at, can_pass)
    _, warn_only, _ = _launch.settings()
    if not (warn_only and can_pass):
        raise RuntimeError(message) from None
    _notes.say_once(message)
