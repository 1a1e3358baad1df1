"""The files that we write answer as the torch networks do."""

import numpy as np
import pytest

from models.networks.runtime import LiteNetwork, OnnxNetwork
from models.settings import DeepSettings

torch = pytest.importorskip("torch")

from models.detectors.train import rcnn  # noqa: E402
from models.detectors.train.cnn import Cnn  # noqa: E402
from models.detectors.train.fitting import (  # noqa: E402
    as_batch,
    convert,
    to_onnx,
)
from models.detectors.train.yolo import Yolo  # noqa: E402

CPU = torch.device("cpu")


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    ("make", "shape", "run_at"),
    [
        (lambda: Yolo(3), (64, 64, 3), (96, 128, 3)),
        (lambda: Cnn(4, (40, 40, 3), 5), (40, 40, 3), (40, 40, 3)),
        (lambda: Cnn(2, (27, 18, 1), 2), (27, 18, 1), (27, 18, 1)),
    ],
)
def test_int8_and_onnx_answer_as_torch_does(make, shape, run_at):
    torch.manual_seed(0)
    network, examples, [picture] = make(), noise(16, *shape), noise(1, *run_at)
    with torch.no_grad():
        for _ in range(30):  # so that the batch norms have something to fold
            network(as_batch(examples, CPU))
        wanted = network.eval()(as_batch(picture[None], CPU)).numpy()
    files = convert(network, examples, any_size=shape != run_at)
    [exact] = OnnxNetwork(files["onnx"].tobytes(), DeepSettings()).run(picture)
    [int8] = LiteNetwork(files["tflite"].tobytes(), DeepSettings()).run(picture)
    np.testing.assert_allclose(exact, wanted, atol=1e-3)
    assert np.std(int8 - wanted) < 0.1 * wanted.std()


def test_the_exported_faster_rcnn_finds_what_torchvisions_does():
    torch.manual_seed(0)
    network = rcnn.faster_rcnn(classes=2, pretrained=False).eval()
    for layer in (network.rpn.head.cls_logits, network.roi_heads.box_predictor.cls_score):
        torch.nn.init.normal_(layer.weight, std=1.0)  # or all scores tie
    example, picture = noise(1, 160, 160, 3), noise(1, 256, 256, 3)
    content = to_onnx(rcnn.Exportable(network), as_batch(example, CPU).contiguous(), any_size=True)
    boxes, classes, scores = OnnxNetwork(content.tobytes(), DeepSettings()).run(picture[0])
    network.transform.min_size = (256,)  # or it would shrink the picture, and the parts with it
    with torch.no_grad():
        [wanted] = network(list(as_batch(picture, CPU)))
    np.testing.assert_allclose(scores[:10], wanted["scores"][:10], atol=1e-3)
    np.testing.assert_allclose(boxes[:10], wanted["boxes"][:10], atol=0.05)
    assert classes[:10].tolist() == (wanted["labels"][:10] - 1).tolist()
