"""Made-up lines of a run's calls.jsonl."""

import json


def said(text, role="user", answers=""):
    return {"role": role, "text": text, "reasoning": "", "tool_calls": [], "answers": answers}


def result(answers, text="ok"):
    return said(text, "tool", answers)


def call(id, name="bash", **arguments):
    return {"id": id, "name": name, "arguments": json.dumps(arguments)}


def turn(*heard, text="", calls=(), round=1):
    return {
        "called": {"round": round, "protocol": "chat", "charged_tokens": 1, "charged_usd": 0, "latency_s": 0},
        "new": dict(enumerate(heard)),
        "reply": said(text, "assistant") | {"tool_calls": list(calls)},
        "tools": {},
    }


def write_calls(folder, lines):
    folder.path.mkdir(parents=True, exist_ok=True)
    with folder.calls.open("a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
