"""Which pipelines the manual's job is in. `pipelines` follows GitLab's reference; `tests/ci` runs the script."""

import re

import pytest
import yaml

from tests.ci.forge import manuals_job

JOB = yaml.safe_load(manuals_job("phasegate"))["phasegate"]
EVENTS = {
    "branch": {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "work"},
    "default branch": {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "main"},
    "tag": {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_TAG": "v1"},
    "merge request": {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_MERGE_REQUEST_IID": "7"},
}
ON_MERGE_REQUESTS = [{"if": '$CI_PIPELINE_SOURCE == "merge_request_event"'}]


def matches(rules, variables):
    def value(word):
        return variables.get(word[1:], "") if word.startswith("$") else word.strip('"')

    def holds(term):
        left, sign, right = re.fullmatch(r"(\S+)(?: ([=!])= (\S+))?", term).groups()
        return (value(left) == value(right)) == (sign == "=") if sign else bool(value(left))

    return any(all(map(holds, rule["if"].split(" && "))) for rule in rules)


def pipelines(tests, workflow=None):
    """By event, the jobs of the pipeline that starts, in a project whose only stage is `check`."""
    jobs, found = {"tests": {"stage": "check", **tests}, "phasegate": JOB}, {}
    assert {job.get("stage", "test") for job in jobs.values()} <= {".pre", "check", ".post"}
    for event, given in EVENTS.items():
        variables = {"CI_DEFAULT_BRANCH": "main", **given}
        without_rules = bool(workflow) or event != "merge request"
        taken = [
            name
            for name, job in jobs.items()
            if (matches(job["rules"], variables) if "rules" in job else without_rules)
        ]
        is_empty = {jobs[name]["stage"] for name in taken} <= {".pre", ".post"}
        if not is_empty and (not workflow or matches(workflow, variables)):
            found[event] = taken
    return found


def test_it_joins_a_branch_pipeline_and_starts_none_of_its_own():
    assert pipelines({}) == {"branch": ["tests", "phasegate"], "default branch": ["tests"], "tag": ["tests"]}


@pytest.mark.parametrize("project", [({"rules": ON_MERGE_REQUESTS},), ({}, ON_MERGE_REQUESTS)])
def test_it_joins_a_merge_request_pipeline(project):
    assert pipelines(*project) == {"merge request": ["tests", "phasegate"]}


def test_it_neither_waits_for_the_tests_nor_holds_them_up():
    assert (JOB["stage"], JOB["needs"]) == (".post", []) and "allow_failure" not in JOB
