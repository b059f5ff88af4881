"""Writes `python.json` in each given folder: its sessions as the Python SDK reads them."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import claude_agent_sdk as sdk


def read(info):
    session = info.session_id
    subagents = [
        [asdict(message) for message in sdk.get_subagent_messages(session, agent)]
        for agent in sdk.list_subagents(session)
    ]
    subagents.sort(key=lambda messages: json.dumps([each["message"] for each in messages[:1]]))
    messages = [asdict(message) for message in sdk.get_session_messages(session)]
    return {"info": asdict(info), "messages": messages, "subagents": subagents}


for folder in map(Path, sys.argv[1:]):
    os.environ["CLAUDE_CONFIG_DIR"] = str(folder / "home/.claude")
    sessions = [read(info) for info in sdk.list_sessions()]
    (folder / "python.json").write_text(json.dumps(sessions))
