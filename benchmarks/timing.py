"""Timing whole processes, interleaved, and printing the ratios."""

import json
import statistics
import subprocess
import sys
import time
import uuid

BARE = [sys.executable, "-c", "pass"]
MOST_MEGABYTES = 100
# A process starts with its parent's peak of memory, so a small one stands in between.
WEIGHING = [
    *(sys.executable, "-S", "-c"),
    "import os, sys; _, status, used = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)\n"
    "print('', used.ru_maxrss, file=sys.stderr); sys.exit(bool(status))",
]
weights = None
"""While a job is weighed, the peak of each process that it runs, in MB."""


def job(command, repo, payload=None, denied=False, as_it_is=False, env=None):
    """One run of a command, with a payload that has not been seen before."""

    def run():
        use = {} if as_it_is else {"tool_use_id": run.call or uuid.uuid4().hex}
        feed = json.dumps(payload | use).encode() if payload else b""
        began = time.perf_counter()
        words = command if weights is None else [*WEIGHING, *command]
        done = subprocess.run(words, input=feed, cwd=repo.path, env=env, capture_output=True)
        took = time.perf_counter() - began
        if weights is not None:
            weights.append(int(done.stderr.split()[-1]) / 1024)
        assert (
            done.returncode == 0 and (b"BLOCKED" in done.stdout) == denied and b"could not" not in done.stdout
        ), done
        return took

    run.call = None
    return run


def around(repo, command, output=""):
    """The two hooks of one shell call, as two jobs to be run in this order."""
    payload = repo.payload("PreToolUse", "Bash", {"command": command})
    before, after = (job(["phasegate-hook"], repo, each) for each in (payload, repo.after(payload, output)))

    def first():
        before.call = after.call = uuid.uuid4().hex
        return before()

    return first, after


def interleaved(jobs, rounds):
    """Median and 95th percentile of each job, in seconds, and its memory in the first of two untimed rounds."""
    times, peaks = {name: [] for name in jobs}, {name: weighed(run) for name, run in jobs.items()}
    for _ in range(rounds + 1):
        for name, run in jobs.items():
            times[name].append(run())
    ranked = {name: sorted(each[1:]) for name, each in times.items()}
    slow = int(0.95 * (rounds - 1) + 0.5)
    return {name: (statistics.median(each), each[slow], peaks[name]) for name, each in ranked.items()}


def weighed(run):
    global weights
    weights = []
    try:
        run()
        return max(weights, default=None)
    finally:
        weights = None


def row(work, figure, target, is_met, detail=""):
    print(f"| {work} | {figure} | {target} | {'met' if is_met else 'MISSED'} | {detail} |", flush=True)


def milliseconds(*results):
    return " against ".join(
        f"{median * 1000:.1f} ms (p95 {slow * 1000:.1f}){megabytes(peak)}" for median, slow, peak in results
    )


def megabytes(peak):
    return f", {peak:.0f} MB{' (MISSED)' * (peak >= MOST_MEGABYTES)}" if peak else ""
