"""From the page's forms to answers: to a submission, to breaches, and to a log that breaks the rules."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from phasegate import requester
from phasegate.events.errors import Error
from phasegate.review import drafts
from phasegate.review.comments import follow
from phasegate.review.markup import file_id
from phasegate.review.queue import whose
from phasegate.review.sheet import ReviewSheet
from phasegate.statemachine.asks.messages import not_waiting
from phasegate.statemachine.git import diffs
from phasegate.statemachine.project import Log
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import is_ask_id, waiting_asks
from phasegate.statemachine.submissions.rules import last_line
from phasegate.statemachine.teams import setting_aside
from phasegate.statemachine.text import counted, listed, one_line
from phasegate.views.phrases import place_of

Form = Mapping[str, str]

MOST_QUOTED = 2000
_NO_LINE = "A comment names no line of this submission."


def to_submission(sheet: ReviewSheet | None, form: Form, key: str | None, row: Json | None) -> Json:
    """`row` is the submission's in the team's queue."""
    action, drafted = form.get("action", ""), parse_json(form.get("comments", "{}"))
    if action not in ("approve", "reject") or not isinstance(drafted, dict):
        raise Error("The answer must be approve or reject, with its comments by name.")
    if not sheet or sheet.mark != form.get("mark"):
        return _refused("Refused: this changed, or was answered, while you looked. Review it again.")
    comments = _drafted_comments(sheet, drafted) + _comments_in_fields(sheet, form)
    reason, reset_later = _typed(form.get("reason", "")), "reset_later" in form
    boxes = {f"leave:{file_id(path)}": path for path in sheet.manifest}
    ticked = {each for box, path in boxes.items() if box in form for each in sheet.names_of(path)}
    left = set(diffs.with_both_names(ticked, sheet.base, sheet.manifest, sheet.fetch))
    if action == "reject" and left:
        return _refused(
            f"Files are left out with an approval. Approve, or clear their boxes: {listed(sorted(left))}."
        )
    if action == "reject" and not (reason or comments):
        return _refused("Tell the agent why: write a reason, or comment on a line.")
    sheet.remember(path for path in _shown(form, sheet) if path not in left)
    sheet = dataclasses.replace(sheet, leave_out=[path for path in sheet.manifest if path in left])
    what = f"{sheet.name} of {one_line(sheet.target)}{place_of(row) if row else ''}"
    result = sheet.answer(action, reason or None, key, comments, reset_later=reset_later, via="page")
    if not result["ok"]:
        return result
    sent = {**drafted, **dict.fromkeys([*boxes, "reset_later"]), "reason": {"text": reason}}
    drafts.forget(drafts.scope_of(sheet.log, sheet.state, sheet.name), sent)
    if any(event["type"] == "checkpoint.endorsed" for event in result["events"]):
        return {
            **result,
            "message": result["message"].replace(f"Endorsed {sheet.name}", f"Endorsed {what}", 1),
        }
    if action == "reject":
        return _done(f"Rejected {what}. The agent is shown why.", *result["notices"])
    said = [f"Approved {what}."]
    if reset_later and sheet.later:
        said.append(f"Reset: {listed(sheet.later)}.")
    if sheet.leave_out:
        said.append(f"Left out: {listed(sheet.leave_out, 20)}.")
    words = ["your note"] if reason else []
    words += [counted(len(comments), "comment")] if comments else []
    if words:
        said.append(f"The agent is shown {' and '.join(words)}.")
    return _done(*said, *result["notices"])


def to_ask(log: Log | None, form: Form, key: str | None) -> Json:
    """`id` stands for all that was shown."""
    if (
        not log
        or not is_ask_id(name := form.get("id", ""))
        or form.get("action") not in ("once", "always", "reject")
    ):
        raise Error("The answer must name an ask, and be once, always or reject.")
    is_no, reason = form["action"] == "reject", _typed(form.get("reason", ""))
    if is_no and not reason:
        return _refused("Tell the agent why: write a reason.")
    if name not in waiting_asks(state := log.state()):
        return _refused(not_waiting(state, name))
    request = requester.new_request("reject" if is_no else "approve", name, reason or None)
    result = requester.ask(log, {**request, "always": form["action"] == "always"}, key, via="page")
    return _done(result["message"]) if result["ok"] else result


def to_breaches(log: Log | None, form: Form, key: str | None) -> Json:
    """`files` names each with the id of the content that was shown."""
    files, action = parse_json(form.get("files", "")), form.get("action")
    is_manifest = isinstance(files, dict) and all(isinstance(blob, str | None) for blob in files.values())
    if not (log and is_manifest and action in ("keep", "undo")):
        raise Error("The answer must be keep or undo, with the files that were shown.")
    if action == "undo":
        result = requester.answer_breaches(log, "undo", files)
        return _done(result["message"]) if result["ok"] else result
    result = requester.answer_breaches(log, "accept", files, key)
    return _done(f"Kept {listed(files)}.") if result["ok"] else result


def to_broken_log(log: Log | None, form: Form) -> Json:
    """`head` is where the log ended as it was shown."""
    if not (log and form.get("head")):
        raise Error("The answer must name a log, and the head that was shown.")
    if not (reason := _typed(form.get("reason", ""))):
        raise Error("Say why, for the record.")
    result = setting_aside.set_aside(
        log, {**requester.caller(log.root).actor, "via": "page"}, reason, form["head"]
    )
    drafts.forget(drafts.scope_of_broken(result["log"]), {"reason": {"text": reason}})
    what = f"{counted(len(result['events']), 'event')} of the log {result['log'][:12]}{place_of(whose(log))}"
    return _done(f"Set aside {what}. Nothing was deleted, and the work can go on.")


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error("The page sent something that is not JSON.") from error


def _typed(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def _done(*sentences: str) -> Json:
    return {"ok": True, "message": " ".join(sentences)}


def _refused(message: str) -> Json:
    return {"ok": False, "message": message}


def _shown(form: Form, sheet: ReviewSheet) -> list[str]:
    """The files whose receipts came back, from the usual view or from that of the whole change."""
    views = (sheet, dataclasses.replace(sheet, before=sheet.base))
    return [path for path in sheet.after if any(f"shown:{each.receipt(path)}" in form for each in views)]


# From the comments that were drafted, perhaps on an earlier version, to those that go with an answer.


def places(sheet: ReviewSheet, drafted: Json) -> Json:
    """By key, where each comment now stands. One whose lines have changed is outdated, and quotes them."""
    comments = {
        key: each for key, each in drafted.items() if key.startswith("comment:") and _is_comment(each)
    }
    names = {old: new for new, old in (_renamed_since(sheet, comments) | sheet.renames).items()}
    paths = {key: names.get(each["path"], each["path"]) for key, each in comments.items()}
    versions = [
        (each, each["blob"], sheet.blob(paths[key], each["side"]) if paths[key] in sheet.after else None)
        for key, each in comments.items()
    ]
    found = {}
    for (key, each), now in zip(comments.items(), follow(sheet.fetch, versions), strict=True):
        if now:
            found[key] = {
                "path": paths[key],
                "side": now["side"],
                "line": now["line"],
                "end_line": last_line(now),
            }
        else:  # a removed line cannot change. It is only missing from this view, which starts from another version
            quote = each.get("quote") or _its_lines(sheet, each)
            is_outdated = each["side"] == "new" or paths[key] not in sheet.manifest
            found[key] = {"path": paths[key], "isOutdated": is_outdated, "quote": quote}
    return found


def _renamed_since(sheet: ReviewSheet, comments: Json) -> dict[str, str]:
    """By its new path, a file that was new when it was commented on, and so has left no trace in the change."""
    gone = {each["path"]: each["blob"] for each in comments.values() if not sheet.after.get(each["path"])}
    added = {path: blob for path, blob in sheet.after.items() if gone and not sheet.base[path]}
    after = dict.fromkeys(gone) | {path: blob for path, blob in added.items() if path not in gone}
    return diffs.renames_among(after, gone, after, sheet.fetch)


def _drafted_comments(sheet: ReviewSheet, drafted: Json) -> list[Json]:
    """An outdated one is about its file: its line numbers would now mean other lines."""
    placed, comments = places(sheet, drafted), []
    if placed.keys() != drafted.keys():
        raise Error(_NO_LINE)
    for key, place in placed.items():
        said = {name: drafted[key][name] for name in ("text", "quote", "suggestion") if name in drafted[key]}
        said["text"] = said["text"].strip()
        lines = _its_lines(sheet, drafted[key])
        if lines and said.get("suggestion") == lines:  # it was begun, and left as it came
            del said["suggestion"]
        if drafted[key]["side"] == "old" and lines:  # the agent no longer has them
            place["quote"] = said.get("quote") or lines[:MOST_QUOTED] + "…" * (len(lines) > MOST_QUOTED)
            if not ("line" in place or place["isOutdated"]):
                place |= {name: drafted[key].get(name) for name in ("side", "line", "end_line", "blob")}
        if not said["text"] and "suggestion" not in said:
            continue
        if place.pop("isOutdated", False):
            if "suggestion" in said:
                said["outdated_suggestion"] = said.pop("suggestion")
            said |= {"line": 0, "text": f"(On lines that have changed since.) {said['text']}".rstrip()}
        comments.append(said | place)
    return sorted(comments, key=lambda each: (each["path"], each["line"]))


def _comments_in_fields(sheet: ReviewSheet, form: Form) -> list[Json]:
    """Those given one to a field, as `comment:FILE:SIDE:LINE`."""
    paths, comments = {file_id(path): path for path in [*sheet.manifest, *sheet.paths]}, []
    for field, text in form.items():
        if field.startswith("comment:") and text.strip():
            _, file, side, line = [*field.split(":"), "", "", ""][:4]
            if file not in paths or side not in ("old", "new") or not (line.isdecimal() and len(line) < 10):
                raise Error(_NO_LINE)
            comments.append({"path": paths[file], "line": int(line), "side": side, "text": _typed(text)})
    return comments


def _its_lines(sheet: ReviewSheet, comment: Json) -> str:
    """As they were when it was written."""
    if not (comment["blob"] and comment["line"]):
        return ""
    lines = diffs.lines_of(sheet.fetch([comment["blob"]]).get(comment["blob"], b""))
    return "\n".join(lines[comment["line"] - 1 : last_line(comment)])


def _is_comment(value: object) -> bool:
    match value:
        case {
            "path": str(),
            "side": "old" | "new",
            "line": int(),
            "text": str(),
            "blob": str(blob) | (None as blob),
            **rest,
        }:
            is_id = blob is None or blob.replace(":", "").isalnum()
            return is_id and isinstance(rest.get("end_line", 0), int)
    return False
