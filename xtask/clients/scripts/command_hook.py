"""The scenario's command hook with the given number: logs its input, and gives its next answer."""

import json
import os
import sys
import time

DIR = os.environ["SCENARIO_DIR"]
INDEX = int(sys.argv[1])
VARIABLES = ["CLAUDE_PROJECT_DIR", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID"]

received = json.load(sys.stdin)
received["process"] = {name: os.environ.get(name) for name in VARIABLES} | {"cwd": os.getcwd()}
with open(f"{DIR}/hook-{INDEX}.jsonl", "a+") as log:
    log.seek(0)
    earlier_calls = len(log.readlines())
    log.write(json.dumps(received) + "\n")

with open(f"{DIR}/scenario.json") as file:
    answers = json.load(file)["hooks"][INDEX]["answers"]
answer = answers[earlier_calls] if earlier_calls < len(answers) else {}

time.sleep(answer.pop("sleep", 0))
code = answer.pop("exit", 0)
sys.stderr.write(answer.pop("stderr", ""))
sys.stdout.write(answer.pop("stdout", ""))
if answer:
    print(json.dumps(answer))
sys.exit(code)
