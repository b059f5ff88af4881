"""Runs sessions through the Python SDK, and prints what its session functions read."""

import asyncio
import json
import os
import re
import sys

import claude_agent_sdk as sdk

SCENARIO = sys.argv[1]
HERE = os.getcwd()
printed_ids = set()
names = {}


def show(label, value):
    print(label, json.dumps(value, sort_keys=True))


def name(session):
    return names.setdefault(session, f"session {len(names) + 1}")


def options(**extra):
    return sdk.ClaudeAgentOptions(
        cli_path=os.environ["CLAUDE_CASSETTE_BIN"], allowed_tools=["Bash(echo:*)"], **extra
    )


def take(message):
    printed_ids.add(getattr(message, "uuid", None))
    return message.session_id if isinstance(message, sdk.ResultMessage) else None


async def ask(prompt, **extra):
    session = None
    try:
        async for message in sdk.query(prompt=prompt, options=options(**extra)):
            if take(message):
                session = message.session_id
                cost = round(message.total_cost_usd, 9)
                show(prompt, [name(session), message.is_error, cost])
    except Exception:
        show(prompt, "raised")
    return session


def block_view(block):
    if block["type"] == "text":
        # A summary names the path of the transcript, and a command's output holds times.
        return re.split(r"\n|\d", block["text"])[0]
    return [block["type"], block.get("name"), block.get("input"), block.get("is_error")]


def show_messages(label, messages):
    for each in messages:
        content = each.message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        view = [each.type, name(each.session_id), [block_view(block) for block in blocks]]
        if each.type == "assistant":
            view += [each.uuid in printed_ids, each.message["stop_reason"], each.message["model"]]
            view += [sorted(each.message), sorted(each.message["usage"])]
        show(label, [*view, each.parent_tool_use_id])


def info_view(info):
    titles = [info.summary, info.custom_title, info.first_prompt, info.tag]
    return [name(info.session_id), *titles, info.git_branch, info.cwd == HERE, info.created_at > 0]


def show_all():
    for info in sorted(sdk.list_sessions(directory=HERE), key=lambda info: name(info.session_id)):
        session = info.session_id
        show("listed", info_view(info))
        show("info", info_view(sdk.get_session_info(session)))
        show_messages("message", sdk.get_session_messages(session))
        for agent in sdk.list_subagents(session):
            show_messages("subagent", sdk.get_subagent_messages(session, agent))


async def lifecycle():
    first = await ask("First")
    await ask("Resumed", resume=first)
    await ask("Forked by the CLI", resume=first, fork_session=True)
    sdk.rename_session(first, "A title")
    sdk.tag_session(first, "a-tag")
    await ask("Renamed", resume=first)
    fork = sdk.fork_session(first).session_id
    await ask("Forked by the SDK", resume=fork)
    sdk.fork_session(fork, title="Another fork")
    await ask("Continued", continue_conversation=True)
    show_all()
    sdk.delete_session(first)
    await ask("Deleted", resume=first)


async def store():
    kept = sdk.InMemorySessionStore()
    session = await ask("First", session_store=kept)
    sdk.delete_session(session)
    await ask("From the store", session_store=kept, resume=session)
    for info in await sdk.list_sessions_from_store(kept):
        show("stored", info_view(info))
    show_messages("stored", await sdk.get_session_messages_from_store(kept, session))
    for agent in await sdk.list_subagents_from_store(kept, session):
        show_messages("subagent", await sdk.get_subagent_messages_from_store(kept, session, agent))


async def prompts():
    async with sdk.ClaudeSDKClient(options()) as client:
        for prompt in sys.argv[2:]:
            await client.query(prompt)
            async for message in client.receive_response():
                if take(message):
                    show(prompt, name(message.session_id))


asyncio.run({"lifecycle": lifecycle, "store": store, "prompts": prompts}[SCENARIO]())
show_all()
