#!/usr/bin/env python3
"""Stands in for the original validation-handler.py, and hands over to the installed `phasegate-hook`.

It is copied by itself, so it uses the standard library alone.
"""

import json
import os
import shutil
import subprocess
import sys

MISSING = "Nothing was recorded: `phasegate-hook` is missing or broken. Install phasegate: see its README."

given = os.fsencode("".join(sys.argv[1:2])) or sys.stdin.buffer.read()
hook = shutil.which("phasegate-hook") or shutil.which("phasegate-hook", path=os.path.dirname(sys.executable))
if not hook or subprocess.run([hook, "--as", "validation-handler"], input=given).returncode:
    print(json.dumps({"continue": True, "message": MISSING, "systemMessage": MISSING}))
