"""`train` finds which features a job needs."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.backends import fit_recogniser, load_recogniser
from models.base.errors import BeltsortError
from models.features import network
from models.model import Model
from models.parts import Sample, View
from models.settings import ClassifierSettings, DeepSettings
from tests.drawn_parts import drawn, samples_of

FRESH = range(100, 120)


def trained(make, kinds, settings=None, count=20):
    settings = settings or ClassifierSettings()
    samples = [Sample(kind, str(number), [make(kind, number)]) for kind in kinds for number in range(count)]
    bundle, report = fit_recogniser(samples, [], settings)
    return load_recogniser(bundle, settings), report


def painted(kind, number):
    view = drawn(kind, number)
    paint = np.random.default_rng([number, len(kind)]).uniform(0.3, 1, 3)
    return replace(view, image=cv2.transform(view.image, np.diag(paint)))


def bean(kind, number):
    """All are as red on average, and as bright. The mottled ones have red and green patches."""
    random = np.random.default_rng([number, len(kind)])
    patches = cv2.GaussianBlur(random.normal(0, 250 * (kind == "mottled"), (100, 100)), (0, 0), 4)
    colours = np.dstack([0 * patches + 90, 130 - patches / 2, 150 + patches]) + random.normal(0, 6, 3)
    mask = cv2.ellipse(np.zeros((100, 100), np.uint8), ((50, 50), (80, 55), random.uniform(0, 180)), 255, -1)
    return View((colours + random.normal(0, 4, (100, 100, 1))).clip(0, 255).astype(np.uint8), mask)


def test_parts_of_any_colour_are_told_by_their_form():
    recogniser, report = trained(painted, ["nut", "screw"])
    assert report.chosen["features"] == "form"
    assert [recogniser.recognise([painted("nut", n)])[0].label for n in FRESH].count("nut") >= 19


def test_parts_that_differ_only_in_how_their_colour_varies_are_told_by_that():
    recogniser, report = trained(bean, ["mottled", "plain"])
    assert "colour" in report.chosen["features"]
    for kind in ("mottled", "plain"):
        assert [recogniser.recognise([bean(kind, n)])[0].label for n in FRESH].count(kind) >= 18


def test_doubt_between_kinds_of_one_bin_rejects_nothing():
    def twin(label, number):
        return drawn(label.split()[0], number + 50 * label.endswith("b"))

    recogniser, report = trained(twin, ["nut a", "nut b", "screw"])
    assert "backend: pretrained" in str(report)

    def labelled(bins, kind="nut"):
        model = Model("twins", "svm", recogniser, bins=bins)
        return sum(bool(model.recognise([drawn(kind, number)])[0].label) for number in FRESH)

    assert labelled({"nut a": 1, "nut b": 1, "screw": 2}) >= 19
    assert labelled({"nut a": 1, "nut b": 2, "screw": 2}) == labelled({}) <= 2
    assert labelled({"nut a": 1, "nut b": 1, "screw": 1}, "washer") == 0


@pytest.fixture(scope="module")
def weights():
    try:
        return network._weights_file(None)
    except BeltsortError as error:
        pytest.skip(error.cause)


def test_the_pretrained_back_end_trains_from_a_folder_of_weights(weights):
    settings = ClassifierSettings(backend="pretrained", deep=DeepSettings(weights=weights.parent))
    recogniser, report = trained(drawn, ["nut", "screw", "washer"], settings, count=10)
    assert "network" in report.chosen["features"]
    for kind, label in [("nut", "nut"), ("washer", "washer"), ("coin", None)]:
        assert [recogniser.recognise([drawn(kind, n)])[0].label for n in FRESH].count(label) >= 19


def test_our_int8_network_sees_as_timms_does(weights):
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    views = [sample.views[0] for sample in samples_of(["nut", "screw"], 4)]
    picture = cv2.resize(views[0].image, (network.PATCH_PX,) * 2)
    views.append(whole := View(picture, np.full(picture.shape[:2], 255, np.uint8)))
    ours = network.pretrained_features(views, DeepSettings()).blocks(whole.image, whole.mask, None)
    theirs = timm.create_model(network.WEIGHTS.split("/")[1], checkpoint_path=weights).eval()
    rgb = (picture[..., ::-1] / 255 - network.MEAN_RGB) / network.SPREAD_RGB
    with torch.no_grad():
        maps = theirs.forward_intermediates(torch.tensor(rgb).float().permute(2, 0, 1)[None])[1]
    by_width = {each.shape[1]: each.mean((0, 2, 3)).numpy() for each in maps}
    for block in ours.values():
        assert np.corrcoef(block, by_width[len(block)])[0, 1] > 0.9


@pytest.mark.parametrize("content", [None, b"not weights"])
def test_weights_that_are_missing_or_damaged_are_named(tmp_path, content):
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    settings = ClassifierSettings(backend="pretrained", deep=DeepSettings(weights=tmp_path))
    with pytest.raises(BeltsortError, match=r"model\.safetensors"):
        fit_recogniser(samples_of(["nut"], 2), [], settings)
