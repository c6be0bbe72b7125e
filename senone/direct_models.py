"""Loading a direct model of any kind. Each is imported only when it is needed."""

from pathlib import Path

from senone.direct import DirectModel
from senone.model import DirectKind


def load_direct(kind: DirectKind, folder: Path) -> DirectModel:
    if kind == "dtw":
        from senone.dtw.model import TemplateModel

        return TemplateModel.load(folder)

    from senone.attention.model import AttentionModel

    return AttentionModel.load(folder)
