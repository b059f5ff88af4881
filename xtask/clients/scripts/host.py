"""Plays the host's part of the scenario in the given folder, and writes `seen.json` there."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import mcp_server
import raw_host

DIR = Path(sys.argv[1])
HERE = Path(__file__).parent
HOME = DIR / "home"
SETTINGS_FILES = {
    "user": HOME / ".claude/settings.json",
    "project": DIR / "work/.claude/settings.json",
    "local": DIR / "work/.claude/settings.local.json",
}
SESSION = "7d1c1b0e-5a3f-4c6b-9e2d-0f8a4b6c1d3e"
TIME_LIMIT_SECONDS = 120


def helper(name, *args):
    return [sys.executable, "-S", str(HERE / name), str(DIR), *args]


def name_events_in_answers(hooks):
    """A scenario leaves `hookEventName` out, so that one answer serves several events."""
    for hook in hooks:
        for answer in hook["answers"]:
            if "hookSpecificOutput" in answer:
                answer["hookSpecificOutput"].setdefault("hookEventName", hook["event"])


def install_settings(scenario):
    """Writes the settings files, command hooks included, and adds the flag for the rest."""
    settings = scenario["settings"]
    for index, hook in enumerate(scenario["hooks"]):
        if not hook["from"]:
            continue
        command = {"type": "command", "command": f'"$HOOK_PYTHON" -S "$HOOK_PROGRAM" {index}'}
        if hook["timeout"]:
            command["timeout"] = hook["timeout"]
        group = {"hooks": [command]}
        if hook["matcher"] is not None:
            group["matcher"] = hook["matcher"]
        events = settings.setdefault(hook["from"], {}).setdefault("hooks", {})
        events.setdefault(hook["event"], []).append(group)
    for source, content in settings.items():
        if source == "flag":
            scenario["flags"]["settings"] = content
        else:
            SETTINGS_FILES[source].parent.mkdir(parents=True, exist_ok=True)
            SETTINGS_FILES[source].write_text(json.dumps(content))


def make_repository():
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for args in ["init -q -b main", "add -A", "commit -q -m First"]:
        subprocess.run(git + args.split(), check=True)


def start_mcp_server(scenario):
    """An in-process server is each host's own business."""
    if scenario["mcp"] is None:
        return
    transport = scenario["mcp"].setdefault("transport", "sdk")
    scenario["mcp"].setdefault("answers", [])
    if transport == "stdio":
        command, *args = helper("mcp_server.py")
        config = {"command": command, "args": args}
    elif transport == "http":
        server = mcp_server.over_http(mcp_server.Server(DIR, scenario["mcp"]["answers"]))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {"type": "http", "url": f"http://127.0.0.1:{server.server_port}/mcp"}
    else:
        return
    scenario["flags"]["mcp-config"] = {"mcpServers": {"calc": config}}


def first_answer(spawns):
    """The `uuid` of the model's first message in these spawns."""
    lines = (line for earlier in spawns for line in earlier["lines"])
    return next(line["uuid"] for line in lines if line["type"] in ("assistant", "AssistantMessage"))


def flag_value(value, spawns):
    """`true` stands for a flag without a value."""
    if value is True:
        return None
    if value == "$ANSWER":
        return first_answer(spawns)
    if isinstance(value, str):
        return value.replace("$SESSION", SESSION)
    return json.dumps(value)


def spawn(scenario, earlier):
    flags = scenario["flags"].items()
    scenario["flags"] = {name: flag_value(value, earlier) for name, value in flags}
    scenario["prompts"] = scenario["prompts"] or ["go"]
    if scenario["host"] == "raw":
        return raw_host.run(scenario, DIR)
    if scenario["host"] == "python":
        import python_host

        return python_host.run(scenario)
    node = ["node", HERE / "typescript_host.mjs", json.dumps(scenario)]
    return json.loads(subprocess.check_output(node))


def logged(name):
    log = DIR / name
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def main():
    signal.alarm(TIME_LIMIT_SECONDS)
    scenario = json.loads((DIR / "scenario.json").read_text())
    (HOME / ".claude").mkdir(parents=True)
    os.environ.update(
        HOME=str(HOME),
        CLAUDE_CONFIG_DIR=str(HOME / ".claude"),
        HOOK_PYTHON=sys.executable,
        HOOK_PROGRAM=str(HERE / "command_hook.py"),
        SCENARIO_DIR=str(DIR),
    )
    name_events_in_answers(scenario["hooks"])
    install_settings(scenario)
    if scenario["git"]:
        make_repository()
    start_mcp_server(scenario)
    (DIR / "scenario.json").write_text(json.dumps(scenario))

    spawns = []
    for changes in [{}, *scenario["then"]]:
        spawns.append(spawn(scenario | changes, spawns))
    hooks = range(len(scenario["hooks"]))
    seen = {
        "spawns": spawns,
        "command_hooks": [logged(f"hook-{index}.jsonl") for index in hooks],
        "mcp_calls": logged("mcp.jsonl"),
    }
    (DIR / "seen.json").write_text(json.dumps(seen))


main()
