"""The scenario's MCP server, `calc`. As a program it serves stdio."""

import json
import sys

ANY_INPUT = {"type": "object"}
TOOLS = [
    {"name": "add", "inputSchema": ANY_INPUT},
    {"name": "approve", "inputSchema": ANY_INPUT},
    {"name": "files.list", "inputSchema": ANY_INPUT},
    {"name": "peek", "inputSchema": ANY_INPUT, "annotations": {"readOnlyHint": True}},
]
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "calc", "version": "1"},
}


class Server:
    def __init__(self, folder, answers):
        self.log = f"{folder}/mcp.jsonl"
        self.answers = answers

    def respond(self, message):
        """A notification gets a response too, which only an in-process server sends."""
        return {"jsonrpc": "2.0", "id": message.get("id", 0)} | self.outcome(message)

    def outcome(self, message):
        method = message["method"]
        if method == "initialize":
            return {"result": GREETING}
        if method == "tools/list":
            return {"result": {"tools": TOOLS}}
        if method == "tools/call":
            return self.call(message["params"])
        if method.startswith("notifications/"):
            return {"result": {}}
        return {"error": {"code": -32601, "message": "Method not found"}}

    def call(self, params):
        with open(self.log, "a") as log:
            log.write(json.dumps(params) + "\n")
        if not self.answers:
            return {"result": {"content": [{"type": "text", "text": "3"}]}}
        answer = self.answers.pop(0)
        if "error" in answer:
            return answer
        if "behavior" in answer:
            return {"result": {"content": [{"type": "text", "text": json.dumps(answer)}]}}
        return {"result": answer}


def over_http(server):
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "id" in message:
                self.send(200, json.dumps(server.respond(message)).encode())
            else:
                self.send(202, b"")

        def do_GET(self):
            self.send(405, b"")

        def send(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def over_stdio(folder):
    with open(f"{folder}/scenario.json") as file:
        server = Server(folder, json.load(file)["mcp"]["answers"])
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            print(json.dumps(server.respond(message)), flush=True)


if __name__ == "__main__":
    over_stdio(sys.argv[1])
