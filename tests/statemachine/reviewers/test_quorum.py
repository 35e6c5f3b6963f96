"""Two of three approve: in the terminal, through the hook, and in CI."""

import json

import pytest

from tests.flow import PLAN, SAVED
from tests.week import Week, text

TWO = "    approvers: [rita, sam, lee]\n    quorum: 2\n"
PLAN_BY_TWO, BUILD_BY_TWO = ("    skip: human", f"{TWO}    #"), ("  build:\n", f"  build:\n{TWO}")


class Team(Week):
    def signs(self, who, action="approve", subject=None, **options):
        return self.human(action, subject, key=self.keys[who][0], **options)

    def both(self, action="approve", subject=None):
        first, second = (self.signs(who, action, subject) for who in ("rita", "sam"))
        assert "Endorsed" in first["message"] and second["ok"], (first["message"], second["message"])
        return self

    def edits(self, old, new):
        assert old in self.read("phasegate.yaml")
        self.put({"phasegate.yaml": self.read("phasegate.yaml").replace(old, new)})
        return self

    def with_a_build_waiting(self, files=(("app.py", "x = 2\n"),)):
        self.plans()
        for name, content in files:
            assert not self.writes(name, content).denial
        self.told = self.hands_in()
        return self

    def against_main(self):
        self.commit()
        return self.verify(base="origin/main")


@pytest.fixture
def team(week, keys):
    """Gives a project whose default branch has this edit of the workflow, on a new branch."""

    def make(*edits):
        repo = Team(week.path)
        repo.keys = {name: keys(name) for name in ("rita", "sam", "lee", "guest")}
        repo.keys["boss"] = repo.keys["rita"]
        people = "".join(f"  - {{name: {name}, key: {key[1]}}}\n" for name, key in repo.keys.items())
        listed = f"approvals: [signed, terminal, chat, dialog]\napprovers:\n{people}"
        repo.put({"phasegate.yaml": repo.read("phasegate.yaml") + listed})
        for edit in edits:
            repo.edits(*edit)
        repo.do("adopt").commit()
        repo.sh("git push -q --no-verify; git switch -qc feature")
        return repo

    return make


def in_a_log_without_the_quorum(repo):
    """As a human can always have, by starting another log. The branch's workflow file stays the base's."""
    repo.edits(TWO, "").both("adopt").sh("git checkout -q phasegate.yaml")
    return repo


def test_everyone_is_told_who_is_awaited_and_the_second_answer_opens_the_gate(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting()
    assert "Awaited: 2 of rita, sam, lee." in repo.told and "--key FILE" in repo.told
    assert "/phasegate:approve" not in repo.told
    assert "only a signature shows who answers" in json.dumps(repo.types("approve").json)
    assert "guest is not among them" in repo.cli("approve", "--key", repo.keys["guest"][0], typed="").text
    first = repo.cli("approve", "--key", repo.keys["rita"][0], typed="y\n").text
    assert "Once the others approve too" in first and "Endorsed build: 1 of 2." in first
    assert repo.signs("boss", subject="build")["why"] == "endorsed_already"

    awaited = "Endorsed by rita. Still awaited: 1 more of sam, lee."
    assert awaited in repo.cli("status").text and "(1 of 2)" in repo.cli("status", "--line").text
    assert awaited in repo.cli("wait", "build", "--timeout", "0").text
    assert awaited in repo.cli("status", "--all").text
    seen = repo.checkpoint("build")["quorum"]
    assert (seen["needed"], seen["missing"], seen["awaited"]) == (2, 1, ["sam", "lee"])
    repo.runs("git add -A && git commit -qm work")
    assert "1 more of sam, lee" in repo.refusal("git push origin HEAD")

    second = repo.cli("approve", "--key", repo.keys["lee"][0], typed="y\n").text
    assert awaited in second and "+x = 2" in second and "Approved build" in second
    repo.runs("git add -A && git commit -qm record")
    repo.pushes()
    assert repo.in_ci()["verified"] and repo.is_sound() and repo.verify()["signed"] == 2
    assert "checkpoint.endorsed" in repo.cli("log").text and "endorsed" in repo.cli("report").text


def test_an_edit_a_narrowing_and_a_rejection_each_start_the_count_again(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting({"app.py": "x = 2\n", "b.py": "b\n"}.items())

    def endorsers():
        return [each["by"] for each in repo.checkpoint("build")["quorum"]["endorsed"]]

    repo.signs("rita", subject="build")
    repo.writes("app.py", "x = 3\n")
    assert "Awaited: 2 of" in repo.hands_in() and endorsers() == []
    repo.signs("sam", subject="build")
    assert "Left out" in repo.signs("lee", subject="build", leave_out=[repo.path / "b.py"])["message"]
    assert endorsers() == ["lee"]
    assert "changed since you were told" in json.dumps(repo.types("reject no").json)
    assert "was rejected" in repo.types("reject no").json["systemMessage"] and endorsers() == []
    assert repo.is_sound()


def test_the_dialog_saves_the_plan_and_two_people_open_its_gate_for_one_piece_of_work(team):
    repo = team(PLAN_BY_TWO)
    assert "did not approve plan" in repo.dialog() and repo.read(SAVED) == PLAN and not repo.is_open()
    for action, subject in (("override", "plan"), ("override", "build")):
        assert repo.signs("rita", action, subject, reason="r")["why"] == "quorum"
    repo.signs("rita", subject="plan")
    assert not repo.is_open()
    repo.signs("sam", subject="plan")
    assert "by rita, sam (signed)" in repo.cli("status").text
    repo.builds({"app.py": "x = 2\n"}).pushes()
    assert repo.in_ci()["verified"] and "resumable" not in repo.status()
    assert repo.signs("rita", "resume")["why"] == "quorum" and not repo.is_open()
    assert "Begin a new piece of work" in json.dumps(repo.types("resume more").json)


def test_a_worktree_borrows_a_plan_only_once_it_has_its_quorum(team):
    repo = team(PLAN_BY_TWO)
    repo.dialog()
    repo.signs("rita", subject="plan")
    tree = repo.clients_worktree("w")
    assert not tree.is_open()
    repo.signs("sam", subject="plan")
    tree.builds({"app.py": "x = 2\n"}).pushes()
    assert repo.in_ci(branch="worktree-w")["verified"] and tree.is_sound()


def test_after_a_resume_the_quorum_answers_again(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting().both(subject="build")
    repo.runs("git add -A && git commit -qm work")
    assert not repo.target() and repo.human("resume")["ok"]
    repo.writes("app.py", "x = 3\n")
    repo.hands_in()
    repo.signs("rita", subject="build")
    assert not repo.against_main()["verified"]
    assert repo.signs("sam", subject="build")["ok"] and repo.against_main()["verified"]


def test_one_person_amending_the_plan_does_not_keep_what_two_approved(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting().both(subject="build")
    repo.writes(SAVED, PLAN + "- [ ] more\n")
    repo.stops()
    repo.approves()
    assert repo.standing() == ["approved", "in_progress"] and not repo.against_main()["verified"]
    assert repo.refusal("git push origin HEAD") and repo.is_sound()


def test_a_resolution_takes_the_quorum_and_a_newcomer_sees_all_the_work(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting({"shared.py": text(at3="mine"), "b.py": "b = 1\n"}.items())
    repo.both(subject="build").runs("git add -A && git commit -qm work")
    repo.teammate_pushes({"shared.py": text(at3="theirs")})
    repo.bash("git fetch -q && git merge origin/main")
    assert not repo.writes("shared.py", text(at3="both")).denial
    repo.runs("git commit -qam merged")
    repo.hands_in()
    assert "+b = 1" in repo.cli("approve", "--key", repo.keys["lee"][0], typed="y\n").text
    assert repo.refusal("git push origin HEAD") and not repo.against_main()["verified"]
    assert repo.signs("sam", subject="build")["ok"] and repo.against_main()["verified"]


@pytest.mark.parametrize("way", ["approve", "override", "quick"])
@pytest.mark.parametrize("edit", [PLAN_BY_TWO, BUILD_BY_TWO], ids=["plan", "build"])
def test_ci_counts_by_the_bases_quorum(team, edit, way):
    repo = in_a_log_without_the_quorum(team(edit)).with_a_build_waiting()
    assert repo.signs("rita", way, "build", reason="r")["ok"]
    result = repo.against_main()
    assert not result["verified"] and result["files"][0]["quorum"] == 2
    assert way == "quick" or "of the 2 that the base asks for" in result["problems"][0]
    assert "quick" not in repo.cli("verify", "--base", "origin/main").text


def test_ci_counts_people_as_the_base_knows_them(team):
    repo = team(BUILD_BY_TWO)
    repo.edits("[rita, sam, lee]", "[rita, guest]").both("adopt").sh("git checkout -q phasegate.yaml")
    repo.with_a_build_waiting().signs("rita", subject="build")
    assert "Approved" in repo.signs("guest", subject="build")["message"]
    assert "build has 1 approval of the 2" in repo.against_main()["problems"][0]


def test_changing_the_workflow_takes_the_quorum_here_and_in_ci_but_not_again_once_merged(team, tmp_path):
    repo = team(BUILD_BY_TWO)
    repo.sh("git clone -q ../origin ../other")
    other = Week(tmp_path / "other").set_up(git=False)
    assert "quorum" in other.checkpoint("build")
    repo.edits(TWO, "")
    assert repo.human("adopt")["why"] == "unproven"
    assert "1 more of sam, lee" in repo.cli("adopt", "--key", repo.keys["rita"][0], typed="").text
    assert repo.status()["proposal"]["awaited"] == ["sam", "lee"] and "endorsed" in repo.cli("status").text
    assert repo.signs("rita", "quick", reason="r")["why"] == "unadopted"
    assert repo.signs("sam", "adopt")["message"] == "Adopted the workflow."
    assert repo.human("quick", reason="r")["ok"] and repo.against_main()["verified"] and repo.is_sound()

    other.put({"phasegate.yaml": repo.read("phasegate.yaml")})
    assert other.human("adopt")["why"] == "unproven"
    repo.sh("git push -q --no-verify origin HEAD:main")
    other.sh("git checkout -q .; git pull -q")
    assert other.human("adopt")["ok"]
    assert any("took the default branch's" in note for note in other.verify()["not_established"])


def test_the_answers_for_one_workflow_serve_no_other_and_no_second_time(team):
    repo = team(BUILD_BY_TWO)
    strict = repo.read("phasegate.yaml")
    repo.edits(TWO, "").both("adopt").do("quick")
    repo.commit()
    repo.sh("git switch -qc again")
    weak = repo.read("phasegate.yaml")
    repo.put({"phasegate.yaml": strict})
    repo.commit()
    repo.sh("git push -q --no-verify origin HEAD:main")
    repo.put({"phasegate.yaml": weak})
    assert repo.human("quick", reason="once more")["ok"]
    assert "has 0 approvals of the 2" in repo.against_main()["problems"][0]
    repo.put({"phasegate.yaml": weak + "mode: watch\n"})
    assert not repo.do("adopt", "quick").against_main()["verified"]


def test_a_quorum_that_is_not_merged_yet_is_not_dropped_by_going_back(team):
    repo = team().edits(*BUILD_BY_TWO).do("adopt")
    repo.sh("git checkout -q phasegate.yaml")
    assert repo.human("adopt")["why"] == "unproven"


def test_verify_says_whether_an_adoption_was_signed(team):
    repo = team()
    assert repo.edits("version: 2", "version: 2\nnotify: 'true'").signs("rita", "adopt")["ok"]
    repo.edits("'true'", "':'").do("adopt")
    said = repo.cli("verify").text
    assert "rita adopted another workflow, signed." in said and "NOT SIGNED" in said
    assert [each["signed"] for each in repo.verify()["adoptions"]] == [True, False]


def test_accept_signs_once(team):
    repo = team(("version: 2", "version: 2\noutside_changes: breach"))
    repo.do("begin t").put({f"{name}.py": "x" for name in "abc"})
    said = repo.cli("accept", "--all", "--key", repo.keys["rita"][0], typed="").text
    assert said.count("Signing for:") == 1 and "Accepted 3 changed files" in said
    assert repo.breaches() == [] and repo.verify()["signed"] == 1 and repo.is_sound()


def test_the_next_command_is_one_that_an_approver_is_not_refused(team):
    repo = team(BUILD_BY_TWO).with_a_build_waiting()
    command = repo.status()["next"]["command"]
    assert command == "phasegate approve build --key FILE"
    assert f"`{command}`" in repo.cli("approve", "build").text
    words = command.replace("FILE", str(repo.keys["rita"][0])).split()[1:]
    assert "Endorsed build: 1 of 2" in repo.cli(*words, typed="y\n").text
