"""Whatever kind an agent is, it is scored only once it has heard its task and its model has answered."""

import json

from harness.agents.builtin.agent import conversation_after
from harness.agents.protocol import Assignment, with_unheard_prompts
from harness.budget import StopReason
from harness.records.events import Called, RoundStarted, Worked
from harness.records.layout import SweepFolder


def journal(tmp_path, *rounds):
    """Each round is its prompt, whether the model answered, and whether it was cut."""
    folder = SweepFolder(tmp_path).run("run")
    events = []
    for number, (prompt, answered, cut) in enumerate(rounds, 1):
        folder.round(number).mkdir(parents=True)
        call = Called(round=number, protocol="chat", charged_tokens=1, charged_usd=0, latency_s=0)
        worked = Worked(round=number, agent_s=1, content="", cut_by=StopReason.TIMEOUT if cut else None)
        events += [RoundStarted(round=number, prompt=prompt), *[call] * answered, worked]
    folder.journal.write_text("".join(event.model_dump_json() + "\n" for event in events))
    return folder


async def test_the_prompts_of_rounds_that_were_cut_before_an_answer_are_given_again(tmp_path):
    folder = journal(tmp_path, ("task", True, True), ("feedback", False, True), ("again", False, True))
    assignment = Assignment(4, "carry on", None, folder, None)
    assert await with_unheard_prompts(assignment) == "feedback\n\nagain\n\ncarry on"
    assert await with_unheard_prompts(assignment, all_of_them=True) == "task\n\nfeedback\n\nagain\n\ncarry on"


def test_the_built_in_agent_makes_up_for_a_conversation_that_was_never_saved(tmp_path):
    folder = journal(tmp_path, ("task", False, True), ("again", False, True))
    assert [item["text"] for item in conversation_after(folder, 2)] == ["task", "again"]
    folder.conversation(1).write_text(json.dumps([{"role": "user", "text": "saved"}]))
    assert [item["text"] for item in conversation_after(folder, 2)] == ["saved", "again"]


def test_a_script_that_dies_before_its_model_answers_is_an_error(play, hosted):
    script = "python3 -c 'import absent_library' | cat"
    status, error, score = play(script, *hosted.model()).result
    assert (status, score) == ("error", None)
    assert "absent_library" in error
    assert play(script, "limits.max_continuations=0").result == ("failed", "max_continuations", 0)
