import pytest

from phasegate.setup import install
from phasegate.statemachine.workflow.load import parse
from tests.recipes import Cook
from tests.support import Repo

FOLDERS = {"spec-kit": ".specify", "openspec": "openspec", "kiro": ".kiro"}


def notices(repo, preset=None, test=None):
    return "\n".join(install.init(str(repo.path), preset, test, False)["notices"])


@pytest.mark.parametrize("preset", FOLDERS)
def test_init_names_the_fitting_preset_and_its_advice_works(tmp_path, preset):
    repo = Repo(tmp_path)
    repo.sh(f"git init -q; mkdir {FOLDERS[preset]}")
    said = notices(repo)
    assert f"`phasegate init --preset {preset}`" in said and said.count("--preset") == 1
    assert "--preset" not in notices(repo)
    repo.sh("rm phasegate.yaml")
    assert "--preset" not in notices(repo, preset, "npm run 'a: b'")
    source = parse(repo.read("phasegate.yaml").encode())
    assert source["checkpoints"]["build"]["evidence"]["tests"]["command"] == "npm run 'a: b'"
    assert source["version"] == 2 and list(repo.status()["checkpoints"]) == list(source["checkpoints"])


def test_a_file_named_like_a_tools_folder_is_no_sign_of_it(tmp_path):
    repo = Repo(tmp_path)
    repo.put({"openspec": ""})
    assert "--preset" not in notices(repo)


@pytest.mark.slow
@pytest.mark.parametrize("preset", FOLDERS)
def test_a_small_change_skips_every_document(tmp_path, preset):
    project = Cook(tmp_path / "project").following(preset=preset)
    project.types("small Fix the typo!")
    assert project.name() == "fix-the-typo"
    drafts = ("specs/a/spec.md", "openspec/changes/a/proposal.md", ".kiro/specs/a/requirements.md")
    project.drafts({drafts[list(FOLDERS).index(preset)]: "# Later\n", "src/app.py": "x = 2\n"})
    project.runs("sh check.sh")
    project.passes("build")
    project.ships()
