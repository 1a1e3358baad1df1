"""Tiny networks, trained, quantized, stored and run as the line runs them."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from beltsort.config import Config
from beltsort.wiring import build_line
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import score
from models.backends import fit_recogniser, load_recogniser
from models.base.errors import BeltsortError
from models.detectors.dataset import export_dataset
from models.model import load_model, read_model, train_model
from models.parts import View
from models.samples.store import SampleStore
from models.settings import ClassifierSettings, DeepSettings

pytest.importorskip("torch")
KINDS = ("key", "nut", "screw")
UNSEEN = range(100, 110)
PAIRS = [("nut", "screw"), ("key", "nut"), ("screw", "key"), ("nut", "nut")]


def settings(name, **deep):
    return ClassifierSettings(backend=name, deep=DeepSettings(**deep))


def right_alone(recogniser, lay):
    answers = [(kind, recogniser.recognise([lay(kind, look=look)])) for kind in KINDS for look in UNSEEN]
    return np.mean([[each.best_guess for each in answer] == [kind] for kind, answer in answers])


@pytest.fixture(scope="module")
def hybrid_file(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("hybrid")
    for sample in samples:
        SampleStore(folder).add(sample.label, sample.views)
    train_model(folder, folder / "model.npz", settings("hybrid", steps=600))
    return folder / "model.npz"


@pytest.fixture(scope="module")
def hybrid(hybrid_file):
    return load_model(hybrid_file, settings("hybrid")).recogniser


@pytest.fixture(scope="module")
def yolo_bundle(hybrid_file):
    """The hybrid's detector is a whole `yolo` model."""
    bundle = read_model(hybrid_file).children["recogniser"]
    return replace(bundle, meta=bundle.meta | {"backend": "yolo"})


@pytest.mark.parametrize("provider", [None, "cpu"])
def test_yolo_names_unseen_parts_in_int8_and_in_onnx(yolo_bundle, lay, provider):
    assert right_alone(load_recogniser(yolo_bundle, settings("yolo", provider=provider)), lay) >= 0.9


def test_the_detector_is_int8_throughout_and_takes_black_to_white(yolo_bundle):
    interpreter = Interpreter(model_content=yolo_bundle.arrays["tflite"].tobytes())
    assert {tensor["dtype"] for tensor in interpreter.get_tensor_details()} == {np.int8, np.int32}
    assert interpreter.get_input_details()[0]["quantization"] == pytest.approx((1 / 255, -128))
    assert "int8" in yolo_bundle.meta["notes"][0]


def test_training_refuses_an_int8_network_that_is_worse(yolo_bundle):
    from models.detectors.train.fitting import check_int8

    answers = iter([np.arange(100) < 98, np.arange(100) < 90])
    with pytest.raises(BeltsortError, match="gets 98 right and int8 90"):
        check_int8(yolo_bundle.arrays, lambda network: next(answers), "parts")


def test_yolo_serves_another_scale(yolo_bundle, lay):
    def enlarged(*kinds, look):
        view = lay(*kinds, look=look)
        image, mask = (
            cv2.resize(each, None, None, 3, 3, cv2.INTER_NEAREST) for each in (view.image, view.mask)
        )
        return View(image, mask, view.mm_per_px / 3)

    assert right_alone(load_recogniser(yolo_bundle, settings("yolo")), enlarged) >= 0.9


def test_hybrid_sorts_touching_parts_and_gives_none_a_wrong_label(hybrid, lay):
    right = 0
    for pair in PAIRS:
        for look in UNSEEN:
            answers = hybrid.recognise([lay(*pair, look=look)])
            assert {answer.label for answer in answers} <= {*pair, None}
            if len(answers) == 2:
                answers.sort(key=lambda each: each.piece.origin[0] + each.piece.mask.shape[1] / 2)
                right += sum(answer.label == kind for answer, kind in zip(answers, pair, strict=True))
    assert right >= 0.7 * 2 * len(PAIRS) * len(UNSEEN)


def test_on_the_line_each_touching_part_gets_its_own_record(hybrid_file):
    scene = Scene(
        size=(640, 360), mm_per_px=0.5, speed_mm_s=400, kinds=KINDS, touching=2 / 3, count=40, seed=1
    )
    sections = {"belt": {"mm_per_px": 0.5}, "classifier": {"backend": "hybrid"}}
    line, camera = (
        build_line(Config.model_validate({"data_dir": hybrid_file.parent, **sections})),
        SimCamera(scene),
    )
    steps = [line.step(frame) for frame in camera] + [line.finish()]
    result = score(camera, [part.record for step in steps for part in step.parts])
    assert len(result.matches) >= 0.9 * result.parts
    assert result.unlabelled <= 0.4 * result.parts
    assert not result.wrong


def test_hybrid_leaves_parts_that_lie_alone_to_the_svm(hybrid, lay):
    assert replace(hybrid, detector=None).recognise([lay("nut", look=100)])[0].label == "nut"


@pytest.mark.parametrize("name", ["yolo", "hybrid"])
def test_an_untaught_part_gets_an_answer_with_no_label(yolo_bundle, lay, name):
    recogniser = load_recogniser(
        replace(yolo_bundle, meta=yolo_bundle.meta | {"backend": name}), settings(name)
    )
    for look in UNSEEN:
        assert {answer.label for answer in recogniser.recognise([lay("coin", look=look)])} == {None}
        labels = [answer.label for answer in recogniser.recognise([lay("coin", "screw", look=look)])]
        assert None in labels and set(labels) <= {None, "screw"}
    for shape in [(1, 1), (2, 900), (3000, 3000)]:
        blob = np.full(shape, 255, np.uint8)
        assert {answer.label for answer in recogniser.recognise([View(blob, blob)])} == {None}


def test_the_line_runs_the_detector_without_torch(hybrid_file):
    script = (
        "import sys, pathlib; from models.model import load_model, ClassifierSettings;"
        "load_model(pathlib.Path(sys.argv[1]), ClassifierSettings(backend='hybrid'));"
        "assert not {'torch', 'onnxruntime', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, hybrid_file], check=True)


@pytest.mark.parametrize(("name", "layers"), [("cnn", 2), ("cnn-svm", 4)])
def test_the_cnns_name_unseen_parts_and_reject_strangers(samples, lay, name, layers):
    chosen = settings(name, steps=50, cnn_layers=layers)
    recogniser = load_recogniser(fit_recogniser(samples, [], chosen)[0], chosen)
    assert right_alone(recogniser, lay) >= 0.9
    assert recogniser.recognise([lay("coin")])[0].label is None


def test_faster_rcnn_takes_a_few_steps_on_a_data_set_and_runs_from_onnx(tmp_path, samples, lay):
    export_dataset(samples[::10], [], tmp_path / "set", 6)
    chosen = settings("faster-rcnn", steps=10, pretrained=False, dataset=tmp_path / "set")
    recogniser = load_recogniser(fit_recogniser([], [], chosen)[0], chosen)
    assert recogniser.labels == list(KINDS)
    assert {answer.label for answer in recogniser.recognise([lay("nut")])} == {None}  # it has learnt nothing
