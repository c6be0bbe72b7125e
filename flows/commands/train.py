"""`senone train` and `senone demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flows.environment import configure_prefect

DEMO_CORPUS = Path(__file__).parent.parent / "demo_corpus"

CorpusArgument = Annotated[Path, Argument(help="A folder with train, dev and test.", show_default=False)]
SystemsOption = Annotated[str | None, Option(help="Comma-separated.", show_default="mono,tri,dnn,tdnn")]
RecipeOption = Annotated[Path | None, Option(help="A YAML file of settings.")]
SetOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting, such as tri.senones=500.")
]
WorkspaceOption = Annotated[Path, Option(help="The folder that keeps each stage's result.")]
WorkersOption = Annotated[int | None, Option(min=1, help="Worker processes.", show_default="one a core")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object. Progress goes to standard error.")]

WORKSPACE = Path("senone-workspace")


def train(
    corpus: CorpusArgument,
    systems: SystemsOption = None,
    recipe: RecipeOption = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = WORKSPACE,
    workers: WorkersOption = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask cluster to use instead.")] = None,
    force: Annotated[list[str] | None, Option(metavar="STAGE", help="Redo this stage.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Train recognisers on a corpus, and score them."""
    configure_prefect()
    from flows.recipe import DEFAULT_SYSTEMS, load_recipe
    from flows.systems import check_systems
    from flows.terminal import ProgressBars, plain_console, print_results, print_warnings
    from flows.train import OBSERVER
    from flows.train import train as train_flow
    from senone.search.engines import choose_engine

    settings = load_recipe(recipe, assignments or ())
    names = list(DEFAULT_SYSTEMS if systems is None else dict.fromkeys(systems.replace(",", " ").split()))
    check_systems(names)
    console = plain_console(stderr=True)
    if settings.search.engine == "auto" and choose_engine("auto") == "native":
        console.print("k2 is not installed, so the native engine will decode.")
    with ProgressBars(console) as bars:
        OBSERVER.set(bars)
        result = train_flow(
            str(corpus.resolve()), names, settings, str(workspace.resolve()), workers, scheduler, force or []
        )
    print_warnings(console, result)
    if as_json:
        print(result.model_dump_json())
    else:
        print_results(plain_console(), result, _demo_audio() if corpus == DEMO_CORPUS else None)


def demo(
    systems: SystemsOption = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = WORKSPACE,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the bundled corpus of synthetic speech, start to finish."""
    train(DEMO_CORPUS, systems, None, assignments, workspace, workers, as_json=as_json)


def _demo_audio() -> Path:
    return DEMO_CORPUS / (DEMO_CORPUS / "test.tsv").read_text(encoding="utf-8").splitlines()[1].split("\t")[1]
