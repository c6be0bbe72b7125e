from senone.gmm.settings import GmmSettings
from storage.workspace import Workspace
from tasks.gmm import train_gmm
from tasks.identity import identify
from tasks.language import prepare_lexicon
from tasks.planner import Planner
from tasks.sources import plain


def wire(stage, lexicon="a", settings=None):
    words = stage("lexicon", prepare_lexicon, lexicon=plain(lexicon), transcripts=plain("text"))
    stage("train/tri", train_gmm, lexicon=words, settings=settings or GmmSettings())


def plan(workspace, force=(), **changes):
    planner = Planner(workspace, force)
    wire(planner.stage, **changes)
    return [(step.action, *step.reasons) for step in planner.steps]


def test_the_plan_names_what_changed(tmp_path):
    def commit(name, action, **inputs):
        identity = identify(name, action, inputs)
        (workspace.begin(identity) / "file").write_text(name)
        return workspace.commit(identity, {}, 0)

    workspace = Workspace(tmp_path)
    assert plan(workspace) == [("run", "not run before")] * 2
    wire(commit)
    assert plan(workspace) == [("cached",)] * 2
    assert plan(workspace, lexicon="b") == [("run", "lexicon changed"), ("follows", "after lexicon")]
    assert plan(workspace, settings=GmmSettings(senones=50))[1] == ("run", "senones changed from its default to 50")
    assert plan(workspace, force=["train"]) == [("cached",), ("run", "forced")]
    assert plan(workspace, force=["tra"]) == [("cached",)] * 2

    (artifact,) = workspace.artifacts("train/tri")
    (artifact.path / "file").unlink()
    assert plan(workspace)[1] == ("run", "its files are missing or damaged")
    workspace.begin(artifact.identity)
    assert plan(workspace)[1] == ("run", "did not finish, and will resume")
