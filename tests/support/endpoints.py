"""A chat endpoint on loopback."""

import json
import math
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789"


@contextmanager
def chat_server(monkeypatch):
    """`script` holds what to do with the next requests. `answer` gives the rest a text, or first tokens' chances."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            own.seen.append((self.path, self.headers["Authorization"]))
            own.bodies.append(body)
            own.headers.append(dict(self.headers))
            step = own.script.pop(0) if own.script else 200
            if step == "hang":
                return time.sleep(0.6)
            said = own.answer(body["messages"][-1]["content"])
            choice = {"message": {"content": said}, "finish_reason": "length" if step == "cut" else "stop"}
            if isinstance(said, tuple):  # an error's status and body
                return self.respond(*said)
            if isinstance(said, dict):
                top = [{"token": token, "logprob": math.log(share)} for token, share in said.items()]
                choice = {"message": {"content": ""}, "logprobs": {"content": [top[0] | {"top_logprobs": top}]}}
            if step == "refuse":
                choice["message"] = {"content": "No.", "refusal": "No."}
            reply = {"choices": [choice]} if step in (200, "cut", "refuse") else {"error": KEY}
            if own.context:
                reply["usage"] = {"prompt_tokens": min(own.context, len(body["messages"][-1]["content"]) // 3)}
            if body.get("top_logprobs", 0) > own.most_listed:
                step, reply = 400, {"error": {"message": f"'top_logprobs' must be at most {own.most_listed}."}}
            if rejected := own.rejects & {*body, body["messages"][0]["role"]}:
                step, reply = 400, {"error": {"message": f"Unsupported parameter: '{min(rejected)}'"}}
            self.respond(step if isinstance(step, int) else 200, reply)

        def respond(self, status, reply):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Location", f"{own.url}/elsewhere")
            self.send_header("Retry-After", own.wait)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.seen, own.bodies, own.script, own.rejects, own.wait, own.answer = [], [], [], set(), "0.01", str.upper
        own.headers, own.context, own.most_listed = [], None, 20
        own.url = f"http://127.0.0.1:{own.server_port}/v1"
        own.helper = {"url": own.url, "model": "m", "key_variable": "MY_KEY"}
        threading.Thread(target=own.serve_forever, args=[0.02], daemon=True).start()
        yield own
        own.shutdown()
