"""One self-contained HTML page about one or several methods' scores."""

import base64
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import cv2
import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from sklearn.metrics import auc, roc_curve

from models.classifiers.classifier import fit_reduction
from models.classifiers.taught import describe_samples
from models.evaluation.scores import LabelledPhotos, ScoredAnswer, Scores
from models.parts import Sample
from models.samples.sheet import thumbnail
from models.settings import FeatureSettings

MOST_MAPPED = 2000
MOST_MISTAKES = 24
MOST_IN_LEGEND = 20
STYLE = """
body { font: 15px system-ui, sans-serif; margin: 2em auto; max-width: 72em; padding: 0 1em; color: #222 }
table { border-collapse: collapse } th, td { padding: .3em .7em; text-align: right; border: 1px solid #ddd }
th:first-child { text-align: left } .right { background: #d5efd5 } .wrong { background: #f8d0cc }
.row { display: flex; flex-wrap: wrap; gap: 1em; align-items: flex-start; overflow-x: auto }
figure { margin: 0; width: 128px; font-size: 12px; overflow-wrap: anywhere } img { max-width: 100% }
"""


def summary_rows(results: Sequence[Scores]) -> list[list[str]]:
    """The table of results as text, with its heading."""
    rows = [
        ["method", "images right", "parts right", "wrong", "unlabelled", "ms a part", "model kB", "train s"]
    ]
    for each in (result.summary() for result in results):
        rows.append(
            [
                each["method"],
                "{accuracy:.1%} ({images_right}/{images})".format(**each),
                "{part_accuracy:.1%} ({parts_right}/{parts})".format(**each),
                str(each["wrong"]),
                str(each["unlabelled"]),
                f"{each['ms_per_part']:.2f}",
                f"{each['model_bytes'] / 1000:.0f}",
                "-" if each["train_s"] is None else f"{each['train_s']:.1f}",
            ]
        )
    return rows


def html_report(
    title: str, results: Sequence[Scores], mapped: Sequence[LabelledPhotos], features: FeatureSettings
) -> str:
    heading, *rows = summary_rows(results)
    page = [
        f"<!doctype html><html lang=en><meta charset=utf-8><title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        f"<h1>{escape(title)}</h1>",
        _table(heading, [(name, [f"<td>{cell}" for cell in cells]) for name, *cells in rows]),
        "<p>Images and parts are right if the likeliest label is, before any rejection. "
        "Wrong and unlabelled count parts after it. "
        "The time is CPU time to decide a part from one view.</p>",
    ]
    with rc_context({"text.parse_math": False}):  # a label may hold a dollar sign
        page += ["<h2>Map of the samples</h2>", _map([case.sample for case in mapped], features)]
        for result in results:
            page += [
                f"<h2>{escape(result.method)}</h2><div class=row>",
                _confusions(result),
                _roc(result),
                "</div>",
            ]
            page.append(_mistakes(result.images))
    return "\n".join(page)


def _table(heading: Sequence[str], rows: Iterable[tuple[str, list[str]]]) -> str:
    lines = ["".join(f"<th>{escape(cell)}" for cell in heading)]
    lines += [f"<th>{escape(name)}{''.join(cells)}" for name, cells in rows]
    return "<table><tr>" + "\n<tr>".join(lines) + "</table>"


def _confusions(result: Scores) -> str:
    counts = Counter((image.truth, image.recognition.best_guess) for image in result.images)
    guesses = [*result.labels, *{guess for _, guess in counts if guess is None}]

    def cell(truth: str, guess: str | None) -> str:
        count = counts[truth, guess]
        return f"<td class={'right' if truth == guess else 'wrong'}>{count}" if count else "<td>"

    rows = [
        (truth, [cell(truth, guess) for guess in guesses]) for truth in sorted({truth for truth, _ in counts})
    ]
    return _table(["images of ↓ taken for →", *(guess or "no part" for guess in guesses)], rows)


def _roc(result: Scores) -> str:
    curves = {}
    for label, probabilities in zip(result.labels, result.probabilities().T, strict=True):
        truths = [image.truth == label for image in result.images]
        if len(set(truths)) == 2:
            false_rate, true_rate, _ = roc_curve(truths, probabilities)
            curves[f"{label}: AUC {auc(false_rate, true_rate):.3f}"] = false_rate, true_rate
    if not curves:
        return "<p>ROC curves need photos of two kinds or more.</p>"
    return _plot(curves, "-", "False positive rate", "True positive rate", "ROC, each kind against the rest")


def _map(samples: Sequence[Sample], features: FeatureSettings) -> str:
    step = sum(len(sample.views) for sample in samples) // MOST_MAPPED + 1
    samples = [sample for sample in samples[::step] if sample.views]
    if len(samples) < 2:
        return "<p>A map needs two parts or more.</p>"
    taught = describe_samples(samples, features)
    places = fit_reduction(taught.features, "pca", 2).apply(taught.features)
    points = {label: tuple(places[taught.classes == kind].T) for kind, label in enumerate(taught.labels)}
    return _plot(points, ".", "First principal component", "Second", "Views that look alike lie close")


def _plot(series: Mapping[str, tuple[np.ndarray, ...]], style: str, across: str, up: str, title: str) -> str:
    figure = Figure((6.4, 3.8))
    axes = figure.add_axes((0.1, 0.13, 0.56, 0.78), xlabel=across, ylabel=up, title=title)
    axes.set_prop_cycle(
        color=colormaps["tab10"](range(10)).tolist() + colormaps["tab20b"](range(0, 20, 2)).tolist()
    )
    lines = [axes.plot(*points, style, alpha=0.7)[0] for points in series.values()]
    names = list(series)[:MOST_IN_LEGEND]
    axes.legend(
        lines[: len(names)], names, loc="upper left", bbox_to_anchor=(1, 1.02), fontsize=8, frameon=False
    )
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return _picture(content.getvalue(), "png", f"{title}. {'; '.join(series)}")


def _mistakes(images: Sequence[ScoredAnswer]) -> str:
    wrong = sorted(
        (image for image in images if not image.right), key=lambda image: -(image.recognition.confidence or 0)
    )
    if not wrong:
        return "<p>No mistakes.</p>"
    figures = []
    for image in wrong[:MOST_MISTAKES]:
        name, guess = "/".join(image.path.parts[-3:]), image.recognition.best_guess
        picture = (
            _picture(cv2.imencode(".jpg", thumbnail(image.view, 128))[1].tobytes(), "jpeg", name)
            if image.view
            else ""
        )
        caption = f"taken for {guess}, {image.recognition.confidence or 0:.0%}" if guess else "no part found"
        figures.append(f"<figure>{picture}<b>{escape(image.truth)}</b> {escape(caption)}<br>{escape(name)}")
    gallery = "".join(f"{figure}</figure>" for figure in figures)
    return f"<h3>Mistakes, surest first: {len(figures)} of {len(wrong)}</h3><div class=row>{gallery}</div>"


def _picture(content: bytes, kind: str, description: str) -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img alt="{escape(description)}" src="{address}">'
