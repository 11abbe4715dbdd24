"""CI events."""

import json


def pull_request(monkeypatch, folder, *labels):
    payload = {"pull_request": {"number": 5, "labels": [{"name": name} for name in labels]}}
    (folder / "event").write_text(json.dumps(payload))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(folder / "event"))
    monkeypatch.setenv("GITHUB_BASE_REF", "main")
