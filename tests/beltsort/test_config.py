from pathlib import Path

import pytest

from beltsort.config import Config, load_config
from docs.config_reference import PAGE, reference
from models.base.errors import BeltsortError

ROOT = Path(__file__).parents[2]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "line.yaml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "line.yaml")


def test_init_writes_the_config_at_the_root_and_overwrites_nothing(beltsort, tmp_path):
    beltsort("init")
    config = tmp_path / "config.yaml"
    assert config.read_text() == (ROOT / "config.yaml").read_text()
    assert load_config(config).model_dump(exclude={"data_dir"}) == Config().model_dump(exclude={"data_dir"})
    config.write_text("data_dir: mine\n")
    assert "already there" in beltsort("init", ok=False).stderr
    assert config.read_text() == "data_dir: mine\n"


def test_every_commented_key_of_the_template_is_real(tmp_path):
    lines = (ROOT / "config.yaml").read_text().splitlines()
    config = read(
        tmp_path,
        "\n".join(line.replace("  # ", "  ", 1) if line.startswith("  # ") else line for line in lines),
    )
    assert config.sorter.gates[0].takes == ["nut"]
    assert config.belt.mm_per_px == 0.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("belt:\n  mm_per_pix: 1\n", "line 2: unknown key `belt.mm_per_pix`. Did you mean `mm_per_px`"),
        ("belt:\nmm_per_px: 1\n", "line 2: unknown key `mm_per_px`. It belongs in another section"),
        ("belt:\n  datum_px: 1\n  datum_px: 2\n", "line 3: `datum_px` is given twice, first on line 2"),
        ("\nbelt:\n  mm_per_px: -1\n", "line 3: `belt.mm_per_px`: Input should be greater than"),
        ("belt:\n  mm_per_px: 0,25\n", "line 2: `belt.mm_per_px`.*got 0,25"),
        ("belt:\n  mm_per_px: .nan\n", "line 2: `belt.mm_per_px`"),
        ("belt:\n\tmm_per_px: 1\n", "line 2: .*spaces"),
        ("sorter:\n  gates:\n    - name: a\n      takes: [a]\n      distance_mm: far\n", "line 5"),
        ("belt: {mm_per_px: 1,25}", "line 1: `25` has no value.*a number takes a point"),
        ("belt: {mm_per_px:1}", "line 1: `mm_per_px:1` has no value. A colon needs a space"),
        ("camera:\n  roi: 0, 40, 960, 430\n", r"line 2: .*in brackets: \[0, 40, 960, 430\]"),
        ("just words", "should hold `key: value` lines"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(BeltsortError, match=f"(?s){message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, encoding):
    config = read(tmp_path, "# Größe\r\ndata_dir: données\r\nbelt:\r\n  mm_per_px: 0.25\r\n", encoding)
    assert (config.data_dir, config.belt.mm_per_px) == (tmp_path / "données", 0.25)


def test_another_encoding_is_named_with_its_line(tmp_path):
    with pytest.raises(BeltsortError, match="line 2: this is not UTF-8"):
        read(tmp_path, "belt:\n  # Größe\n", "cp1252")


def test_no_break_spaces_from_a_web_page_are_spaces(tmp_path):
    config = read(tmp_path, "data_dir: mine  # here\nbelt:\n  mm_per_px: 0.25\n".replace(" ", "\xa0"))
    assert (config.data_dir, config.belt.mm_per_px) == (tmp_path / "mine", 0.25)


def test_a_name_that_the_terminal_cannot_show_is_no_crash(beltsort, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "config.yaml").write_text("recipes: {écrous: {}}", "utf-8")
    assert "crous" in beltsort("recipe").stdout


def test_labels_stay_text(tmp_path):
    config = read(tmp_path, "sorter: {gates: [{name: on, takes: [0815, no, 1.50], distance_mm: 300}]}")
    assert (config.sorter.gates[0].name, config.sorter.gates[0].takes) == ("on", ["0815", "no", "1.50"])


def test_the_reference_lists_the_keys_as_they_are():
    assert reference() in PAGE.read_text(), "run: python -m docs.config_reference"
