"""The recipes that come with Senone."""

from pathlib import Path

from senone.errors import InputError

SHIPPED_RECIPES = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}


def find_recipe(path: Path) -> Path:
    """The user's file if there is one, and otherwise the shipped recipe of that name."""
    if path.exists() and not path.is_dir():  # A folder of the name is the downloaded corpus.
        return path
    if shipped := SHIPPED_RECIPES.get(str(path).lower().removesuffix(".yaml")):
        return shipped
    raise InputError(f"{path}: there is no such recipe file. Senone's own recipes are {', '.join(SHIPPED_RECIPES)}.")
