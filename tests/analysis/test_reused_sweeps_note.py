"""Commands that read runs' folders say which reused sweeps they leave out."""

import json

import pytest

from harness.cli.main import main


@pytest.mark.parametrize("words", [["audit", "new"], ["search", "x", "new"], ["export", "new", "out.jsonl"]])
@pytest.mark.parametrize("reused", [[], ["/results/march", "/results/april"]])
def test_a_note_names_the_reused_sweeps(tmp_path, monkeypatch, caplog, words, reused):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new").mkdir()
    cells = [{"name": "t", "attempts": 1, "reused": 1, "columns": {}}]
    (tmp_path / "new/plan.json").write_text(
        json.dumps({"format_version": 1, "cells": cells, "reused": reused})
    )
    main(words)
    assert ("run this command on: /results/march, /results/april" in caplog.text) == bool(reused)
    assert ("reuses" in caplog.text) == bool(reused)
