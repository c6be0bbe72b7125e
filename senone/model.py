"""The model folder: everything that recognition needs, in files that can be moved together."""

import json
from pathlib import Path

from pydantic import BaseModel, JsonValue

from senone.errors import InputError
from senone.files import write_atomically
from senone.lattice.lattice import Weights
from senone.lattice.settings import DecisionSettings
from senone.search.settings import SearchSettings

FORMAT_VERSION = 1
GRAPH_FILE = "graph.safetensors"
NGRAM_FILE = "ngram.safetensors"
# A model that rescores its lattices has the n-gram model of its graph, and a larger one.
RESCORING_FILES = ("graph_ngram.safetensors", "large_ngram.safetensors")


class ModelCard(BaseModel):
    """`model.json`: how to search with the files beside it, and where they came from."""

    format_version: int = FORMAT_VERSION
    system: str
    search: SearchSettings
    weights: Weights
    decision: DecisionSettings
    rescores: bool = False
    description: dict[str, JsonValue] = {}

    def save(self, folder: Path) -> None:
        write_atomically(folder / "model.json", self.model_dump_json(indent=2))

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        path = folder / "model.json"
        try:
            card = json.loads(path.read_bytes())
            if card["format_version"] > FORMAT_VERSION:
                raise InputError(f"{folder} was made by a newer Senone (format {card['format_version']}). Upgrade.")
            return cls.model_validate(card)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{folder} is not a model: it has no model.json. `senone train` prints its models' paths."
            ) from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
