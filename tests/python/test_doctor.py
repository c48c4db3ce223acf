import pytest


def test_doctor_passes_and_names_what_it_tested(launch):
    output = launch.execute(launch.command, "doctor", env={"SAMEBITS_ISA": "portable"}).stdout
    assert "numerics version 1" in output
    assert "CPU: uses portable" in output
    assert "FAILED" not in output
    assert "cuda:0     ok" in output or "GPU: not tested" in output


def test_doctor_takes_no_arguments(launch):
    assert launch.execute(launch.command, "doctor", "--fast", status=2).stderr.count("\n") == 1


COUNTS = """
    import numpy, samebits
    print(samebits.digest(numpy.arange(1000.0)), samebits.kernel_calls()["digest"]["reference"])
"""


def test_a_variable_forces_the_isa(launch):
    script = launch.write(COUNTS)
    outputs = [
        launch.plain(script, env={"SAMEBITS_ISA": isa}).stdout.split()
        for isa in ("", "portable", "reference")
    ]
    assert len({digest for digest, _ in outputs}) == 1
    assert [calls for _, calls in outputs] == ["0", "0", "1"]


@pytest.mark.parametrize("isa", ["sse9", "AVX2 "])
def test_an_unknown_isa_is_named(launch, isa):
    done = launch.plain(launch.write(COUNTS), env={"SAMEBITS_ISA": isa}, status=1)
    assert f"SAMEBITS_ISA is '{isa}', but this processor takes: auto, reference, portable" in done.stderr
