"""Changes the spine and the judge in small ways, one at a time, and fails if nothing notices.

    python -m tests.mutate [--corpus | --direct] [--allowed] [WORD...]

The direct tests and the frozen corpus are asked, until one of them notices.
`--corpus` and `--direct` ask one of them alone.

Words choose the mutants whose file or label holds one of them. The mutants that `mutants.toml` allows are
not run. `--allowed` runs them instead, to find entries that are no longer needed. No source file is changed: each
mutant is compiled in memory and planted in a forked process.
"""

import ast
import copy
import functools
import gc
import importlib
import itertools
import os
import re
import runpy
import signal
import subprocess
import sys
import tempfile
import tomllib
import warnings
from collections import Counter, defaultdict
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

from tests import corpus

SOURCE = Path(__file__).parent.parent
HELD = ("machine", "checkpoints", "events", "state", "decide", "evolve", "gate", "audit", "approvals/judge")
RULE_FILES = [str(SOURCE / f"phasegate/statemachine/{name}.py") for name in HELD]
DIRECT_TESTS = sorted((SOURCE / "tests/statemachine").glob("**/rules/test_*.py"))
SECONDS = 60
FLIPS = {
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
}
OPPOSITES = {"any": "all", "all": "any", "reversed": "list"}
DROPPED = (ast.Expr, ast.Assign, ast.AugAssign, ast.Raise, ast.Return, ast.Continue, ast.Break, ast.Delete)
FUNCTIONS = (ast.FunctionDef, ast.Lambda)


# Making mutants.


class Mutant(NamedTuple):
    file: str
    trail: list  # the nodes from the module down to the one that is replaced
    new: ast.AST

    @property
    def label(self):
        """The change, with enough around it to tell it from others."""
        parent, old = self.trail[-2:]
        change = f"{text(old)} => {text(self.new)}"
        if isinstance(parent, ast.Dict) and (
            key := dict(zip(parent.values, parent.keys, strict=True)).get(old)
        ):
            change = f"{text(key)}: {change}"
        if isinstance(old, ast.Constant) and isinstance(parent, ast.Tuple):  # a row of a table
            return f"{change} @ {text(parent)[:50]}"
        return change if old is self.statement else f"{change} @ {text(self.statement)[:50]}"

    @property
    def statement(self):
        return next(node for node in reversed(self.trail) if isinstance(node, ast.stmt))

    @property
    def keys(self):
        """What the allow-list may call it."""
        arguments = (f"{node.arg}=" for node in self.trail if isinstance(node, ast.keyword))
        return {self.label, *map(text, self.trail[1:]), *arguments}

    @property
    def lines(self):
        """It can matter only where one of these runs. Outside a function, it can matter anywhere."""
        if not any(isinstance(node, FUNCTIONS) for node in self.trail):
            return None
        statement = self.statement
        if isinstance(statement, ast.FunctionDef):  # a default value
            return None
        if any(text(each) == "cache" for node in self.trail for each in getattr(node, "decorator_list", ())):
            return None
        return [(self.file, line) for line in range(statement.lineno, statement.end_lineno + 1)]

    def plant(self, code, anew):
        """In the forked process. A plain function gets new code where it stands; for the rest, all is loaded anew."""
        parent, old = self.trail[-2:]
        new = ast.fix_missing_locations(ast.copy_location(self.new, old))
        for field, value in ast.iter_fields(parent):
            if value is old:
                setattr(parent, field, new)
            elif isinstance(value, list):
                value[:] = [new if each is old else each for each in value]
        path = self.trail[1 : 3 if isinstance(self.trail[1], ast.ClassDef) else 2]
        if not anew and isinstance(path[-1], ast.FunctionDef) and not path[-1].decorator_list:
            owner = sys.modules[next(name for name, (file, _) in code.items() if file == self.file)]
            compiled = compile(ast.Module(path[:1], []), self.file, "exec")
            for node in path:
                owner = getattr(owner, node.name)
                compiled = next(c for c in compiled.co_consts if getattr(c, "co_name", None) == node.name)
            owner.__code__ = compiled
            return
        by_file = {**dict(code.values()), self.file: compile(self.trail[0], self.file, "exec")}
        get_code = SourceFileLoader.get_code
        SourceFileLoader.get_code = lambda self, name: by_file.get(self.path) or get_code(self, name)
        for name in code:
            del sys.modules[name]
        corpus.phasegate = importlib.import_module("phasegate")


@functools.cache
def text(node):
    return f"def {node.name}" if isinstance(node, ast.FunctionDef) else ast.unparse(node).partition("\n")[0]


def is_wording(node):
    if isinstance(node, ast.JoinedStr):
        return any(isinstance(part, ast.Constant) and " " in part.value for part in node.values)
    return isinstance(node, ast.Constant) and bool(re.search(r"[a-z] [a-z]", str(node.value)))


def is_left_alone(parent, field, node):
    """Types, sentences, what an error says, a last `return None`, and keys, which could only raise KeyError."""
    return (
        field in ("annotation", "returns")
        or (isinstance(node, ast.Assign) and re.match(r"[A-Z][a-z]\w* = ", text(node)))
        or isinstance(parent, ast.Raise)
        or is_wording(node)
        or (isinstance(parent, ast.FunctionDef) and node is parent.body[-1] and text(node) == "return None")
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or (isinstance(node, ast.If | ast.Assign) and "TYPE_CHECKING" in text(node))
        or (field == "slice" and isinstance(node, ast.Constant) and isinstance(node.value, str))
    )


def altered(node, **fields):
    new = copy.copy(node)
    vars(new).update(fields)
    return new


def without_each(items):
    return [items[:at] + items[at + 1 :] for at in range(len(items))]


def changes(parent, field, node):
    """What may stand in place of `node`."""
    if field in ("test", "ifs"):
        yield from (ast.Constant(True), ast.Constant(False), ast.UnaryOp(ast.Not(), node))
    match node:
        case ast.BoolOp(op, values):
            yield altered(node, op=ast.Or() if isinstance(op, ast.And) else ast.And())
            yield from (altered(node, values=rest) if rest[1:] else rest[0] for rest in without_each(values))
        case ast.UnaryOp(ast.Not(), operand) if field != "test":
            yield operand
        case ast.Compare(ops=[op]):
            yield from (altered(node, ops=[flip()]) for flip in FLIPS[type(op)])
        case ast.BinOp(left, ast.BitOr() | ast.BitAnd() | ast.Add() | ast.Sub(), right):
            yield from (left, right)
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(str(value)) if not (isinstance(parent, ast.Dict) and field == "keys"):
            yield ast.Constant(f"{value}~")
        case ast.Tuple(items, ast.Load()) | ast.List(items, ast.Load()) if not isinstance(parent, ast.Return):
            yield from (altered(node, elts=rest) for rest in without_each(items))
        case ast.Dict(keys, values):
            for at in (at for at, key in enumerate(keys) if key is None):
                yield ast.Dict(without_each(keys)[at], without_each(values)[at])
        case ast.Call(ast.Name(name)) if name in OPPOSITES:
            yield altered(node, func=ast.Name(OPPOSITES[name], ast.Load()))
        case ast.Call(ast.Attribute(value, "lower" | "strip" | "rstrip" | "removeprefix" | "copy")):
            yield value
    if isinstance(node, DROPPED) and not isinstance(parent, ast.Module | ast.ClassDef):
        yield ast.Pass()


def mutants(file, trail):
    parent = trail[-1]
    for field, value in ast.iter_fields(parent):
        for node in value if isinstance(value, list) else [value]:
            if isinstance(node, ast.AST) and not is_left_alone(parent, field, node):
                yield from (Mutant(file, [*trail, node], new) for new in changes(parent, field, node))
                yield from mutants(file, [*trail, node])


# Running them.


def corpus_checks(folder):
    """Each is a question, its arguments, and the release's answer."""
    found = []
    for case in corpus.cases("verdicts.jsonl"):
        file = corpus.FROZEN / case["log"]
        found.append((corpus.verified, [file], case["verify"]))
        found += [(corpus.replayed, [file, int(at)], state) for at, state in case["replay"].items()]
    for number, forgery in enumerate(corpus.cases("forgeries.jsonl")):
        file = Path(folder, f"{number}.jsonl")
        file.write_text(corpus.forged(forgery))
        found.append((corpus.verdict, [file], forgery["verdict"]))
    return found


def direct_checks():
    names = (".".join(file.relative_to(SOURCE).with_suffix("").parts) for file in DIRECT_TESTS)
    tests = ((name, each) for name in names for each in vars(importlib.import_module(name)))
    return [(direct, [module, name], None) for module, name in tests if name.startswith("test_")]


def direct(module, name):
    """Calls a test with each row of its tables. Starting pytest for every mutant would take hours."""
    test, tables = getattr(importlib.import_module(module), name), []
    for names, rows in (mark.args for mark in getattr(test, "pytestmark", [])):
        tables.append(
            [[(names, row)] if isinstance(names, str) else [*zip(names, row, strict=True)] for row in rows]
        )
    for rows in itertools.product(*tables):
        test(**dict(itertools.chain(*rows)))


def passes(check):
    question, arguments, answer = check
    return question(*arguments) == answer


def remember_signature_checks():
    run, known = subprocess.run, {}

    def remembering(words, **options):
        if words[0] != "ssh-keygen" or not options.get("cwd"):
            return run(words, **options)
        files = (path.read_bytes() for path in sorted(Path(options["cwd"]).iterdir()))
        question = (*words, options.get("input"), *files)
        if question not in known:
            known[question] = run(words, **options)
        return known[question]

    subprocess.run = remembering


def coverage(every, files):
    """The checks that run each line of the rules, and the lines that run on import. Each check must pass as it is."""
    reached, seen = defaultdict(set), set()

    def on_line(frame, event, argument):
        seen.add((frame.f_code.co_filename, frame.f_lineno))
        return on_line

    def traced(function, argument):
        seen.clear()
        sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename in files else None)
        try:
            return function(argument)
        finally:
            sys.settrace(None)

    for number, check in enumerate(every):
        if not traced(passes, check):
            sys.exit("The corpus fails with no mutant. Run tests/statemachine/legacy/test_corpus.py.")
        for line in seen:
            reached[line].add(number)
    on_import = set()
    for file in files:
        traced(runpy.run_path, file)
        on_import |= seen
    return reached, on_import


def product_code():
    """The compiled code of each loaded module of the product and of the direct tests, by name and by file."""
    found = {}
    for name, module in sys.modules.items():
        file = Path(getattr(module, "__file__", None) or "/")
        is_ours = file.is_relative_to(SOURCE) and not file.is_relative_to(sys.prefix)
        if is_ours and file.parent != SOURCE / "tests":
            found[name] = str(file), module.__loader__.get_code(name)
    return found


def noticed_by(mutant, order, every, code, anew):
    """The first of these checks to differ under the mutant, -1 if it does not even load, or None."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        number = -1
        try:
            signal.alarm(SECONDS)
            warnings.simplefilter("ignore")
            mutant.plant(code, anew)
            for number in order:
                if not passes(every[number]):
                    break
            else:
                number = None
        finally:
            os.write(writing, str(number).encode())
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        answer = pipe.read() or "-1"  # it hung
    os.waitpid(child, 0)
    return ast.literal_eval(answer)


def run(chosen, arguments):
    """Each mutant, and what notices it: "corpus", "direct" or None."""
    with tempfile.TemporaryDirectory() as folder:
        remember_signature_checks()
        every = [] if "--direct" in arguments else corpus_checks(folder)
        every += [] if "--corpus" in arguments else direct_checks()
        (reached, on_import), code = coverage(every, set(RULE_FILES)), product_code()
        if not any(file in RULE_FILES for file, _ in code.values()):
            sys.exit("The rules are not loaded from this checkout.")
        # A check that noticed one mutant is likely to notice its neighbours, so it moves to the front.
        order = sorted(range(len(every)), key=lambda number: every[number][0] is not direct)
        gc.disable()
        for mutant in chosen:
            lines = mutant.lines
            anew = lines is None or not on_import.isdisjoint(lines)  # it can matter to any check
            relevant = set(order) if anew else set().union(*(reached[line] for line in lines))
            asked = list(filter(relevant.__contains__, order))
            number = noticed_by(mutant, asked, every, code, anew)
            if number not in (None, -1):
                order.insert(0, order.pop(order.index(number)))
            is_direct = number is not None and every[max(number, 0)][0] is direct
            yield mutant, "direct" if is_direct else None if number is None else "corpus"


def main(arguments):
    words = [word for word in arguments if not word.startswith("--")]
    made = [each for file in RULE_FILES for each in mutants(file, [ast.parse(Path(file).read_text("utf-8"))])]
    listed = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text("utf-8"))["allowed"]
    keys = {key for entry in listed for key in entry["source"]}
    faults = [f"allowed, but not in the rules: {key}" for key in keys.difference(*(m.keys for m in made))]
    made = [m for m in made if not words or any(word in f"{m.file} {m.label}" for word in words)]
    allowed, others = [m for m in made if m.keys & keys], [m for m in made if not m.keys & keys]
    chosen = allowed if "--allowed" in arguments else others
    survivors, killers = [], Counter()
    for mutant, killer in run(chosen, arguments):
        killers[killer] += 1
        if not killer:
            survivors.append(mutant)
            if chosen is others:
                place = f"{os.path.relpath(mutant.file, SOURCE)}:{mutant.trail[-1].lineno}"
                print(f"{place}: survives: {mutant.label}", flush=True)
    if chosen is allowed:
        needless = (keys & set().union(*(m.keys for m in allowed))).difference(*(m.keys for m in survivors))
        faults += [f"allowed, but noticed: {key}" for key in needless]
    print(
        *faults,
        f"{len(made)} mutants, {len(allowed)} allowed. Of {len(chosen)} run, the corpus killed {killers['corpus']},"
        f" the direct tests killed {killers['direct']}, and {len(survivors)} survived.",
        sep="\n",
    )
    return bool(faults or (survivors and chosen is others))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
