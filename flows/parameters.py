"""Types of the flows' parameters."""

from typing import Annotated

from pydantic import WithJsonSchema

from senone.urls import WITHOUT_CREDENTIALS

# A folder or a URL. Prefect stores parameters before a flow starts, so its server has to do the refusing.
Place = Annotated[str, WithJsonSchema({"type": "string", **WITHOUT_CREDENTIALS})]
