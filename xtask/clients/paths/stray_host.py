"""Starts a real CLI by its path, as an SDK starts the one that it bundles.

The arguments are that path, and then the only variables to pass on. With none, all are.
"""

import os
import subprocess
import sys

program, *names = sys.argv[1:]
env = {name: os.environ[name] for name in names} or None
subprocess.run([program, "-p", "hi"], env=env, input=b"", check=False)
