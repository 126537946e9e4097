from hypothesis import given
from hypothesis import strategies as st

from harness.budget import Used
from harness.records.events import Called, Check, Finished, Judged, RoundStarted, Worked
from harness.records.history import gather, read_history
from harness.records.journal import append_event, read_events
from harness.records.layout import RunFolder


def round_of(number, text):
    return [
        RoundStarted(at=1, round=number, prompt=text),
        Called(at=2, round=number, protocol="chat", charged_tokens=10, charged_usd=1, latency_s=0),
        Worked(at=3, round=number, agent_s=1, content="c"),
        Judged(
            at=4,
            round=number,
            used=Used(),
            checks=[Check(name="g", passed=False, score=0, output=text)],
            attempts=[number],
            score=0,
            gate_score=0,
        ),
    ]


@given(st.lists(st.text(max_size=8), min_size=1, max_size=3), st.data())
def test_a_journal_cut_at_any_byte_is_its_whole_lines_and_takes_more(tmp_path_factory, texts, data):
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    events = [event for number, text in enumerate(texts, 1) for event in round_of(number, text)]
    for event in events:
        append_event(folder, event)
    written = folder.journal.read_bytes()
    kept = written[: data.draw(st.integers(0, len(written)))]
    folder.journal.write_bytes(kept)
    whole = kept.count(b"\n")

    assert list(read_events(folder)) == events[:whole]
    history = read_history(folder)
    assert (len(history.rounds), history.used.tokens) == ((whole + 1) // 4, 10 * ((whole + 1) // 4))
    assert history.spent_usd == (whole + 2) // 4
    append_event(folder, ending := Finished(status="cancelled"))
    assert list(read_events(folder)) == [*events[:whole], ending]


def test_a_round_that_is_played_again_leaves_its_first_calls_as_spend_only():
    history = gather([*round_of(1, "a")[:2], *round_of(1, "a")])
    assert (history.used.turns, len(history.interrupted_calls), history.spent_usd) == (1, 1, 2)


def test_damage_before_the_end_is_named_not_skipped(tmp_path):
    (tmp_path / "journal.jsonl").write_text('{"event": "fini\n{}\n')
    history = read_history(RunFolder(tmp_path))
    assert history.finished.status == "error" and "line 1 is damaged" in history.finished.error
