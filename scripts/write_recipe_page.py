"""Write docs/recipes.md from the recipe's schema."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from flows.recipe import Recipe

PAGE = Path(__file__).parent.parent / "docs" / "recipes.md"
_INTRODUCTION = """\
# Recipes

A recipe is a YAML file of settings. `--set` changes one setting, after the file has been read:

```
senone train CORPUS --recipe recipe.yaml --set tri.senones=500
```

```yaml
features: {pitch: true}
tri: {adaptation: vtln}
tdnn: {contexts: [[-1, 0, 1], [-2, -1, 0, 1, 2]], targets: phones}
```

An unknown key is refused, with the nearest right one. `python scripts/write_recipe_page.py` writes this page.
"""


def _settings(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """Key, default and meaning."""
    defaults, schema = section.model_dump(mode="json"), section.model_json_schema()["properties"]
    for name, field in type(section).model_fields.items():
        if isinstance(value := getattr(section, name), BaseModel):
            yield from _settings(value, f"{prefix}{name}.")
        else:
            choices = ", ".join(f"`{choice}`" for choice in schema[name].get("enum", ()))
            meaning = " ".join((field.description or "").split()) + (f" One of {choices}." if choices else "")
            yield prefix + name, json.dumps(defaults[name]), meaning


def page() -> str:
    parts, shown = [_INTRODUCTION], {}
    for name, section in Recipe():
        parts.append(f"## {name}\n\n{Recipe.model_fields[name].description}\n")
        if not isinstance(section, BaseModel):
            parts.append(f"Default: `{section}`.\n")
            continue
        rows = shown[name] = list(_settings(section))
        like = next(
            other for other in shown if len({row[0] for row in rows} & {row[0] for row in shown[other]}) > len(rows) / 2
        )
        if like != name:
            parts.append(f"The keys that it shares with `{like}` are as there, but for these.\n")
            rows = [row for row in rows if row not in shown[like]]
        lines = [f"| `{key}` | `{default}` | {meaning} |\n" for key, default, meaning in rows]
        parts.append("| Key | Default | Meaning |\n| --- | --- | --- |\n" + "".join(lines))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
