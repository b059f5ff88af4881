"""An adapter with the one mistake that its argument names. Each shows only on Windows."""

import asyncio
import importlib
import json
import shutil
import subprocess
import sys

BUG = sys.argv[1]
KEY = "ANTHROPIC_API_KEY"


def environment() -> dict[str, str]:
    # Unlike `os.environ`, this keeps the case of names, as a copy of Node's `process.env` does.
    variables: dict[str, str] = importlib.import_module("nt").environ
    if BUG == "deletes-the-key-by-its-exact-name":
        return {name: value for name, value in variables.items() if name != KEY}
    return {name: value for name, value in variables.items() if name.upper() != KEY}


def ask(prompt: str) -> str:
    program = "claude" if BUG == "starts-the-bare-name" else shutil.which("claude") or "claude"
    command = [program, "-p", "--output-format=json"]
    if BUG == "puts-the-prompt-in-argv":
        # This stands in for cmd.exe, which drops what follows a line end. Wine's does not.
        command.append(prompt.split("\n")[0] if program.lower().endswith(".cmd") else prompt)
        prompt = ""
    ran = subprocess.run(command, input=prompt.encode(), capture_output=True, env=environment())
    encoding = "cp1252" if BUG == "decodes-in-the-code-page" else "utf-8"
    return str(json.loads(ran.stdout.decode(encoding, "replace"))["result"])


async def answer(prompt: str) -> dict[str, object]:
    try:
        if BUG == "spawns-on-the-loop":
            preflight = await asyncio.create_subprocess_shell("claude --version >NUL")
            await preflight.wait()
        return {"ok": True, "text": await asyncio.to_thread(ask, prompt)}
    except (OSError, ValueError, NotImplementedError) as error:
        return {"ok": False, "error": repr(error)}


request = json.load(sys.stdin)
is_selector = request.get("event_loop") == "selector"
loop = asyncio.SelectorEventLoop() if is_selector else asyncio.new_event_loop()
for each in request["prompts"]:
    print(json.dumps(loop.run_until_complete(answer(each))))
