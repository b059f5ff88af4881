"""A host that speaks the CLI's protocol itself, and so sees every line."""

import json
import os
import subprocess
import time

import mcp_server

STREAMS = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]


def run(scenario, folder):
    command = [os.environ["CLAUDE_CASSETTE_BIN"], "-p"]
    for name, value in scenario["flags"].items():
        command.append(f"--{name}" if value is None else f"--{name}={value}")
    if scenario["output"]:
        return run_once(command, scenario)
    if scenario["permission"] is not None:
        command.append("--permission-prompt-tool=stdio")
    with open(folder / "stderr", "w+") as stderr:
        pipe = subprocess.PIPE
        cli = subprocess.Popen(command + STREAMS, stdin=pipe, stdout=pipe, stderr=stderr, text=True)
        lines = Conversation(scenario, folder, cli).hold()
        code = cli.wait()
        stderr.seek(0)
        return {"lines": lines, "stderr": stderr.read(), "exit": code}


def run_once(command, scenario):
    output = scenario["output"]
    command += [f"--output-format={output}", "--", scenario["prompts"][0]]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    lines = ended.stdout.splitlines(keepends=True)
    if output != "text":
        lines = [json.loads(line) for line in lines]
    return {"lines": lines, "stderr": ended.stderr, "exit": ended.returncode}


def user_lines(prompt):
    """A list stands for several prompts, which are sent without waiting."""
    for one in prompt if isinstance(prompt, list) else [prompt]:
        own = {"message": {"role": "user", "content": one}} if isinstance(one, str) else one
        yield {"type": "user"} | own


class Conversation:
    def __init__(self, scenario, folder, cli):
        self.scenario = scenario
        self.cli = cli
        self.prompts = list(scenario["prompts"])
        self.more_results = scenario["more_results"]
        self.triggers = list(scenario["on"])
        self.mcp = mcp_server.Server(folder, (scenario["mcp"] or {}).get("answers"))
        self.requests_sent = 0
        # What to do once the CLI has answered a request of ours, by the request's id.
        self.waiting = {}

    def hold(self):
        self.request(self.initialize(), then=self.next_prompt)
        lines = []
        for text in self.cli.stdout:
            line = json.loads(text)
            lines.append(line)
            if line["type"] == "control_response":
                # Under --replay-user-messages our own responses come back too.
                self.waiting.pop(line["response"]["request_id"], lambda: None)()
            elif line["type"] == "control_request":
                self.answer(line["request_id"], line["request"])
            elif line["type"] == "result":
                self.next_prompt()
            if self.triggers and self.triggers[0]["text"] in text:
                trigger = self.triggers.pop(0)
                self.wait_for_file(trigger.get("file"))
                self.request(trigger["request"])
        return lines

    def wait_for_file(self, name):
        while name and not os.path.exists(name):
            time.sleep(0.02)

    def initialize(self):
        request = {"subtype": "initialize", "hooks": {}} | self.scenario["initialize"]
        for index, hook in enumerate(self.scenario["hooks"]):
            if hook["from"]:
                continue
            group = {"matcher": hook["matcher"], "hookCallbackIds": [str(index)]}
            if hook["timeout"]:
                group["timeout"] = hook["timeout"]
            request["hooks"].setdefault(hook["event"], []).append(group)
        if self.scenario["mcp"] and self.scenario["mcp"]["transport"] == "sdk":
            request["sdkMcpServers"] = ["calc"]
        return request

    def next_prompt(self):
        """A prompt is a text, a `user` line, a list of those, or a control request."""
        if not self.prompts and self.more_results:
            self.more_results -= 1
            return
        if not self.prompts:
            self.cli.stdin.close()
            return
        prompt = self.prompts.pop(0)
        if isinstance(prompt, dict) and "subtype" in prompt:
            self.request(prompt, then=self.next_prompt)
            return
        for line in user_lines(prompt):
            self.send(line)

    def answer(self, request_id, request):
        answer = self.next_answer(request)
        first = answer.pop("first", None)
        if first:
            self.request(first, then=lambda: self.respond(request_id, answer))
        else:
            self.respond(request_id, answer)

    def next_answer(self, request):
        if request["subtype"] == "mcp_message":
            return {"mcp_response": self.mcp.respond(request["message"])}
        if request["subtype"] == "hook_callback":
            answers = self.scenario["hooks"][int(request["callback_id"])]["answers"]
            return answers.pop(0) if answers else {}
        answers = self.scenario["permission"]
        answer = answers.pop(0) if answers else {"behavior": "allow"}
        if answer.get("behavior") == "allow":
            answer.setdefault("updatedInput", request["input"])
        if answer.pop("accept_suggestions", False):
            answer["updatedPermissions"] = request.get("permission_suggestions", [])
        return answer

    def respond(self, request_id, answer):
        if answer.get("never"):
            return
        if "fail" in answer:
            response = {"subtype": "error", "error": answer["fail"]}
        else:
            response = {"subtype": "success", "response": answer}
        self.send({"type": "control_response", "response": response | {"request_id": request_id}})

    def request(self, request, then=lambda: None):
        self.requests_sent += 1
        request_id = f"host-{self.requests_sent}"
        self.waiting[request_id] = then
        self.send({"type": "control_request", "request_id": request_id, "request": request})

    def send(self, line):
        if not self.cli.stdin.closed:
            print(json.dumps(line), file=self.cli.stdin, flush=True)
