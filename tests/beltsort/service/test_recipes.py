import pytest

from beltsort.config import choose_recipe, load_config
from models.base.errors import BeltsortError

CONFIG = """\
sorter:
  gates:
    - {name: first, takes: [nut], distance_mm: 300, open: "\\xA0\\x01\\n"}
    - {name: second, takes: [screw], distance_mm: 400}
inspection: {nut: [template]}
recipes:
"""
M6 = "  m6: {takes: {first: m6-nut}, inspection: {}, classifier: {backend: knn}}\n  0815: {}\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG + M6)
    return tmp_path / "config.yaml"


def test_a_recipe_changes_what_it_names_and_has_its_own_samples_and_model(file):
    plain, m6 = load_config(file), load_config(file, "m6")
    assert [gate.takes for gate in m6.sorter.gates] == [["m6-nut"], ["screw"]]
    assert (m6.inspection, m6.classifier.backend) == ({}, "knn")
    assert m6.sorter.wiring == plain.sorter.wiring
    assert m6.model_file == file.parent / "data/recipes/m6/model.npz"
    assert m6.samples_dir == file.parent / "data/recipes/m6/samples"
    assert (m6.calibration_dir, m6.journal_dir) == (plain.calibration_dir, plain.journal_dir)


def test_one_recipe_leaves_nothing_behind_in_the_next(file):
    assert load_config(file, "m6").under("0815").model_dump() == load_config(file).model_dump()


def test_the_choice_holds_for_every_command_unless_the_environment_names_another(file, monkeypatch):
    choose_recipe(file.parent / "data", "m6")
    assert load_config(file).recipe == "m6"
    monkeypatch.setenv("BELTSORT_RECIPE", "0815")
    assert load_config(file).recipe == "0815"


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (
            "m6: {takes: {third: nut}}",
            "line 6: .*in `m6`, there is no gate `third`; the gates are: first, second",
        ),
        ("m6: {end_takes: nut}", "in `m6`, rejects have nowhere to go"),
        ("m6: {take: {}}", "line 7: .*Did you mean `takes`"),
        ("../m6: {}", "line 7: .*letters, digits"),
        ("default: {}", "choose another"),
    ],
)
def test_a_mistake_in_any_recipe_is_named_at_once(file, recipe, message):
    file.write_text(f"{CONFIG}  {recipe}\n")
    with pytest.raises(BeltsortError, match=message):
        load_config(file)


def test_a_chosen_recipe_that_has_gone_is_never_replaced_silently(file, beltsort):
    assert beltsort("recipe", "m6").stdout == "The recipe is now m6.\n"
    assert beltsort("recipe").stdout == "  default\n* m6\n  0815\n"
    file.write_text(CONFIG)
    with pytest.raises(BeltsortError, match="no recipe `m6`"):
        load_config(file)
    beltsort("recipe", "default")
    assert load_config(file).recipe == "default"


def test_a_damaged_choice_is_named(file):
    (file.parent / "data").mkdir()
    (file.parent / "data/recipe.json").write_text("")
    with pytest.raises(BeltsortError, match="is damaged"):
        load_config(file)
