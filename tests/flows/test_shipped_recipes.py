from pathlib import Path

import pytest

from flows.recipe import load_recipe
from flows.shipped_recipes import SHIPPED_RECIPES
from senone.corpus.download import CORPORA
from senone.errors import InputError


@pytest.mark.parametrize("name", [*CORPORA, "attention-paper", "classic-dnn", "tiny"])
def test_each_is_found_by_its_name_even_beside_its_corpus(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).mkdir()
    recipe = load_recipe(Path(name))
    assert recipe.model_fields_set and recipe == load_recipe(SHIPPED_RECIPES[name])


def test_the_classic_dnn_is_what_it_says():
    recipe = load_recipe(Path("classic-dnn"))
    dnn = recipe.dnn
    assert (recipe.fbank.pitch, dnn.spliced_frames, dnn.layers, dnn.width) == (True, 21, 4, 1024)
    assert (dnn.activation, dnn.optimizer, dnn.batch_norm) == ("sigmoid", "sgd", False)


def test_the_users_file_comes_first_and_a_wrong_name_lists_the_right_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("an4.yaml").write_text("tri: {senones: 7}")
    assert load_recipe(Path("an4.yaml")).tri.senones == 7
    with pytest.raises(InputError, match="an4, attention-paper, classic-dnn, fsdd, minilibri, tiny, yesno"):
        load_recipe(Path("an5"))


def test_a_copied_recipe_may_have_no_break_spaces_and_emptied_sections(tmp_path):
    (tmp_path / "mine.yaml").write_text("mono:\n  # states: 2\ntri:\n\xa0\xa0senones:\xa07\n", encoding="utf-8")
    assert load_recipe(tmp_path / "mine.yaml") == load_recipe(None, ["tri.senones=7"])
