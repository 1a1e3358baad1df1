from types import SimpleNamespace

import pytest

from models.base.errors import BeltsortError
from models.defects.settings import LabelInspection
from models.detectors import recognisers as deep
from models.model import load_model, train_model
from models.samples.store import SampleStore
from models.settings import ClassifierSettings, DeepSettings
from tests.drawn_parts import drawn

TEMPLATE = LabelInspection(checks=["template"])


@pytest.mark.parametrize(("label", "remedy"), [("bolt", "beltsort teach bolt"), ("Bolt", "letter case")])
def test_a_kind_with_no_samples_does_not_pass_uninspected(tmp_path, monkeypatch, label, remedy):
    samples, file = tmp_path / "samples", tmp_path / "model.npz"
    SampleStore(samples).add("nut", [drawn("nut", 0)])
    inspection = {"nut": TEMPLATE, label: TEMPLATE}
    train_model(samples, file, ClassifierSettings(), inspection)
    export = SimpleNamespace(labels=["nut", "bolt"], recognise=lambda views: [])
    monkeypatch.setattr(deep, "load_own", lambda settings: export)
    own = ClassifierSettings(deep=DeepSettings(model=tmp_path / "best.tflite"))
    assert load_model(file, own, {"nut": TEMPLATE}).inspector
    with pytest.raises(BeltsortError, match=remedy):
        load_model(file, own, inspection)
