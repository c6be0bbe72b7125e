"""What the commands that train, or look into a workspace, share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flows.environment import configure_prefect, loading
from senone.urls import as_path

CorpusArgument = Annotated[
    Path, Argument(parser=as_path, help="A folder or URL with train, dev and test.", show_default=False)
]
SystemsOption = Annotated[str | None, Option(help="Comma-separated, or `all`.", show_default="mono,tri,dnn,tdnn")]
RecipeOption = Annotated[
    Path | None,
    Option(parser=as_path, metavar="PATH", help="A YAML file of settings, or the name of one that Senone ships."),
]
FromOption = Annotated[
    Path | None,
    Option("--from", parser=as_path, metavar="MODEL", help="Adapt this model to the corpus, instead of training anew."),
]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting, such as tri.senones=500.")
]
WorkspaceOption = Annotated[
    Path, Option(parser=as_path, metavar="PATH", help="The folder or URL that keeps each stage's result.")
]
WorkersOption = Annotated[int | None, Option(min=1, help="Worker processes.", show_default="one a core")]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask cluster to use instead.")]
ForceOption = Annotated[
    list[str] | None, Option(metavar="STAGE", help="Redo this stage, such as train/tri, or all that start so: decode.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object. Progress goes to standard error.")]

WORKSPACE = Path("senone-workspace")


def read_choices(
    systems: str | None, recipe: Path | None, assignments: list[str] | None, original: Path | None = None
) -> dict[str, Any]:
    """The flows' parameters `systems` and `recipe`."""
    configure_prefect()
    with loading():
        from flows.preparation import with_absolute_paths
        from flows.recipe import DEFAULT_SYSTEMS, load_recipe
        from flows.systems import check_systems, expand_systems

    names = list(DEFAULT_SYSTEMS if systems is None else dict.fromkeys(systems.replace(",", " ").split()))
    settings = load_recipe(recipe, assignments or ())
    if original:
        settings = settings.model_copy(update={"adapt": settings.adapt.model_copy(update={"model": original})})
    if not settings.adapt.model:
        check_systems(names := expand_systems(names))
    return {"systems": names, "recipe": with_absolute_paths(settings)}


def run_and_print(
    flow: str, parameters: dict[str, Any], as_json: bool, run_id: str | None = None, audio: Path | None = None
) -> None:
    from flows.launch import launch
    from flows.terminal import plain_console, print_results, print_warnings

    console = plain_console(stderr=True)
    result = launch(flow, parameters, console, run_id)
    print_warnings(console, result)
    if as_json:
        print(result.model_dump_json())
    else:
        if parameters["recipe"].adapt.model:
            after, before = (system.test.error_rate for system in result.systems.values())
            print(f"Adapting took the test WER from {before:.1%} to {after:.1%}.")
        print_results(plain_console(), result, audio)
