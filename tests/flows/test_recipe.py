import pytest

from flows.recipe import load_recipe
from scripts.write_recipe_page import PAGE, page
from senone.errors import InputError


def test_assignments_follow_the_file_and_keep_each_sections_defaults(tmp_path):
    (tmp_path / "recipe.yaml").write_bytes(b"\xef\xbb\xbfsat:\r\n  senones: 50\r\n  iterations: 3\r\n")
    recipe = load_recipe(tmp_path / "recipe.yaml", ["sat.senones=70", "search.first_pass.beam=7"])
    assert (recipe.sat.senones, recipe.sat.iterations, recipe.sat.adaptation) == (70, 3, "fmllr")
    assert (recipe.search.first_pass.beam, recipe.search.first_pass.lattice_beam) == (7, 0)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("tri.senons=5", "nearest is tri.senones"),
        ("tri.senones=-1", "tri.senones: Input should be greater"),
        ("tri.senones", "KEY=VALUE"),
        ("lda.adaptation=vtln", "needs transform deltas"),
        ("features.frame_shift=0.02", "must be equal"),
    ],
)
def test_a_bad_setting_is_explained(assignment, message):
    with pytest.raises(InputError, match=message):
        load_recipe(None, [assignment])


def test_broken_yaml_is_named_with_its_line(tmp_path):
    (tmp_path / "recipe.yaml").write_text("tri:\n  senones: 5\n\tgaussians: 6\n")
    with pytest.raises(InputError, match=r"recipe\.yaml:3"):
        load_recipe(tmp_path / "recipe.yaml")


def test_the_manual_lists_todays_settings():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run scripts/write_recipe_page.py."
