"""Our kernels inside TensorFlow. The probes in kernel_probes run them, and report what they saw."""

import importlib.util
import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")

PROBES = Path(__file__).parent / "kernel_probes"
# The intra-op threads, and whether oneDNN is on.
SETTINGS = [(1, 1), (2, 1), (4, 1), (2, 0)]
each_setting = pytest.mark.parametrize("setting", SETTINGS, ids="{0[0]} threads, oneDNN {0[1]}".format)


@pytest.fixture(scope="module")
def reports(launch_once):
    def report(threads, onednn):
        variables = {"TF_NUM_INTRAOP_THREADS": threads, "TF_ENABLE_ONEDNN_OPTS": onednn}
        return json.loads(launch_once.plain(PROBES / "against_stock.py", env=variables).stdout)

    return {setting: report(*setting) for setting in SETTINGS}


@each_setting
def test_every_call_reaches_our_kernel(reports, setting):
    cases = reports[setting]["cases"]
    assert [case["name"] for case in cases if case["calls"] != 1] == []
    assert sorted({case["op"] for case in cases}) == reports[setting]["ops"]


@each_setting
def test_results_are_within_the_error_bound(reports, setting):
    def is_close(case):
        # Stock's own error may be as large as ours.
        shares = [
            case[oracle] / most for oracle, most in (("exact", 1), ("stock", 2)) if case[oracle] is not None
        ]
        return shares and all(share <= 1 for share in shares)

    cases = reports[setting]["cases"]
    assert [case for case in cases if not is_close(case)] == []
    assert sorted({case["op"] for case in cases if case["stock"] is not None}) == reports[setting]["ops"]


def test_the_bits_are_the_same_at_1_2_and_4_threads(reports):
    one, two, four = (
        [(case["name"], case["digest"]) for case in reports[threads, 1]["cases"]] for threads in (1, 2, 4)
    )
    assert one == two == four
    assert [reports[threads, 1]["helpers"] for threads in (1, 2, 4)] == [0, 1, 3]


@each_setting
def test_bad_input_is_an_invalid_argument(reports, setting):
    for op, words, message in reports[setting]["refusals"]:
        assert "samebits: " in message and words in message, op


def test_add_n_keeps_its_order_whichever_buffer_is_free(reports):
    report = reports[2, 1]
    assert report["stock sum"] == [0]
    assert report["our sum"] == report["enabled again"] == [1]


@pytest.fixture(scope="module")
def trainings(launch_once):
    done = launch_once.run(PROBES / "trainings.py", env={"KERAS_BACKEND": "tensorflow"})
    return json.loads(done.stdout), done.stderr


each_way = pytest.mark.parametrize(
    ("way", "steps", "loss"),
    [("fit", 2, "SparseSoftmaxCrossEntropyWithLogits"), ("tape", 1, "SoftmaxCrossEntropyWithLogits")],
)


@each_way
def test_a_keras_training_calls_our_kernels_at_each_step(trainings, way, steps, loss):
    calls = trainings[0][f"keras {way}"]
    resizes = [f"Resize{method}Grad" for method in ("Bilinear", "Bicubic", "NearestNeighbor")]
    for op in (loss, *resizes, "ScaleAndTranslateGrad", "DepthwiseConv2dNativeBackpropFilter"):
        assert calls[op] == steps, op
    # One of the three is a Conv2D's, which oneDNN would take into the filter's gradient.
    assert calls["BiasAddGrad"] == 3 * steps
    # Keras 3 composes batch norm of simple ops, whose gradients meet in AddN.
    assert calls["AddN"] >= steps


@pytest.mark.skipif(not importlib.util.find_spec("tf_keras"), reason="needs tf_keras")
@each_way
def test_tf_keras_calls_our_batch_norm_in_training_and_frozen(trainings, way, steps, loss):
    calls = trainings[0][f"tf_keras {way}"]
    assert (calls["FusedBatchNormGradV3"], calls[loss]) == (2 * steps, steps)


def test_a_bias_gradient_can_be_vectorized_in_both_layouts(trainings):
    assert trainings[0]["jacobians are right"] == [True, True]


def test_a_session_calls_our_kernels(trainings):
    assert trainings[0]["session"] == {"SegmentSum": 1}


def test_a_bypass_by_xla_is_named_once_and_repeats(trainings):
    report, messages = trainings
    (note,) = (line for line in messages.splitlines() if "XLA compiles" in line)
    assert f"trainings.py:{report['compiled line']}: " in note and "our ResizeBilinearGrad:" in note
    assert report["compiled digests"] == 1 and report["compiled is right"]


def test_beside_a_gpu_only_what_it_refuses_is_drawn_to_the_cpu(launch):
    report = json.loads(launch.run(PROBES / "beside_a_gpu.py").stdout)
    # The ops that are named for oneDNN arise only on the CPU.
    outranking = [op for op in report["outranking"] if not op.startswith("_Mkl")]
    assert outranking == ["CropAndResizeGradBoxes", "CropAndResizeGradImage", "ResizeNearestNeighborGrad"]
    assert "LogSoftmax" in report["loss"] and "SoftmaxCrossEntropyWithLogits" not in report["loss"]
