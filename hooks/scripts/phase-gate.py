#!/usr/bin/env python3
"""Stands in for the original phase-gate.py, and hands over to the installed `phasegate-hook`.

It is copied by itself, so it uses the standard library alone.
"""

import json
import os
import shutil
import subprocess
import sys

MISSING = "BLOCKED: `phasegate-hook` is missing or broken. A human must install phasegate: see its README."

given = os.fsencode("".join(sys.argv[1:2])) or sys.stdin.buffer.read()
hook = shutil.which("phasegate-hook") or shutil.which("phasegate-hook", path=os.path.dirname(sys.executable))
code = subprocess.run([hook, "--as", "phase-gate"], input=given).returncode if hook else 1
if code and b'"hook_event_name"' not in given:
    print(json.dumps({"continue": False, "message": MISSING}))
elif code:
    print(MISSING if code != 2 else "", file=sys.stderr)
    sys.exit(2)  # the only exit code that blocks
