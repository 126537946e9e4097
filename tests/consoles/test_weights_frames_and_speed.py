"""What the case runner does for whole consoles: weighted stages, frames for a viewer, and timed tests."""

import base64
import re
import struct
import zlib

import pytest

from emulators.emulator_box import RUNNER, Box  # isort: skip

from case_feedback import problems, score
from case_file import format_case_file, parse_case_file
from case_picture import MAX_TESTS_WITH_FRAMES, pictures_of, wrong_frames
from case_session import Failure

COLOURS = " ".join(f"{n:02x}0000" for n in range(64))
FILE = f"""picture screen 2
colours screen {COLOURS}
stage light
test a
> ?screen
< screen=00013e3f
stage heavy
weight 3.0
speed 4.0 2.0
test b
> ?x
< x=1
speed
test c
> ?x
< x=1
"""


def pixels_of(url):
    png = base64.b64decode(url.removeprefix("data:image/png;base64,"))
    width, height = struct.unpack(">II", png[16:24])
    palette, rows = (
        png[png.index(b"PLTE") + 4 :],
        zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :]),
    )
    assert len(rows) == (width + 1) * height
    return [palette[3 * index : 3 * index + 3].hex() for at, index in enumerate(rows) if at % (width + 1)]


def test_weights_colours_and_speeds_read_back():
    assert format_case_file(parse_case_file(FILE)) == FILE


@pytest.mark.parametrize("line", ["weight 0", "weight nan", "speed 2 -1", "speed inf", "colours screen fff"])
def test_a_senseless_setting_is_refused(line):
    with pytest.raises(ValueError, match="line 1"):
        parse_case_file(f"{line}\n{FILE}")


def test_a_stage_counts_by_its_weight():
    file = parse_case_file(FILE)
    assert [score(file, {test: None}) for test in file.tests] == [0.75, 0.625, 0.625]


def test_a_wrong_pixel_of_two_digits_is_located():
    file = parse_case_file(FILE)
    [problem] = problems(Failure(file.tests[0].cases[0], "screen=00013e20"), pictures_of(file))
    assert problem.startswith("screen: 1 pixels differ, within x=1..1 y=1..1")
    assert problem.endswith("expected 3f, got 20")


@pytest.mark.parametrize(
    ("got", "shown"),
    [
        ("00013e20", ["000000", "010000", "3e0000", "200000"]),
        ("01zz", ["010000", "ff00ff", "ff00ff", "ff00ff"]),
        ("01" * 9, ["010000"] * 4),
    ],
)
def test_the_wrong_frame_is_reported_beside_the_right_one(got, shown):
    file = parse_case_file(FILE)
    failures = {test: Failure(test.cases[0], f"screen={got}") for test in file.tests}
    [(right, wrong)] = wrong_frames(file, failures).values()
    assert (pixels_of(right), pixels_of(wrong)) == (["000000", "010000", "3e0000", "3f0000"], shown)


def test_only_a_few_tests_get_frames_and_without_colours_they_are_grey():
    file = parse_case_file("picture p 2\n" + "test t\n> ?p\n< p=0330\n" * 9)
    frames = wrong_frames(file, {test: Failure(test.cases[0], "p=0310") for test in file.tests})
    assert len(frames) == MAX_TESTS_WITH_FRAMES
    assert pixels_of(frames[file.tests[0]][1]) == ["ffffff", "000000", "aaaaaa", "ffffff"]


# Doubles x after spending processor time, so that the ratio is the same on a busy machine.
SPENDER = r"""#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(void) {
    unsigned id, x;
    scanf(" case=%x x=%x", &id, &x);
    BEFORE;
    while (clock() < MILLISECONDS * (CLOCKS_PER_SEC / 1000)) {}
    printf("case=%x y=%x\n", id, 2 * x);
}"""
TIMED = "stage speed\nspeed 10 2\ntest doubling\n" + "".join(f"> x={x} ?y\n< y={2 * x}\n" for x in (1, 2, 3))


@pytest.fixture(scope="module")
def box():
    box = Box()
    box.write("/verifier/cases", TIMED)
    box.shell("cc -w -DBEFORE= -DMILLISECONDS=40 -o /verifier/reference -x c -", SPENDER)
    yield box
    box.close()


def timed(box, milliseconds, before="", cases="/verifier/cases"):
    source = SPENDER.replace("BEFORE", before).replace("MILLISECONDS", milliseconds)
    box.submit({"main.c": source, "Makefile": "all:\n\tmkdir build && cc -w -o build/emulator main.c\n"})
    return box.verify(f"{RUNNER} {cases}")


def test_a_speed_test_is_passed_for_each_factor_that_is_met(box):
    verdict = timed(box, "200")
    [(name, detail)] = verdict.failed.items()
    assert (verdict.score, name) == (0.5, "speed/doubling, within 2x")
    assert re.fullmatch(r"right, but took \d\.\d\d times the reference's processor time", detail)


def test_neither_sleep_nor_one_slow_case_costs_anything(box):
    assert timed(box, "(x == 2 ? 200 : 40)", "usleep(150000)").score == 1


def test_speed_counts_only_when_every_answer_is_right(box):
    verdict = timed(box, "0", "x += x == 3")
    assert (verdict.score, set(verdict.failed.values())) == (0, {"y: expected 6, got 8"})


def test_work_cannot_be_hidden_in_another_process(box):
    verdict = timed(box, "0", "if (fork() < 0) return 7")
    assert (verdict.score, set(verdict.failed.values())) == (0, {"exited with code 7 without answering"})


def test_a_missing_reference_is_the_tasks_fault_and_gives_no_score(box):
    box.write("/heldout/cases", TIMED)
    verdict = timed(box, "0", cases="/heldout/cases")
    assert (verdict.exit_code, verdict.score) == (2, None)
    assert "/heldout/reference" in verdict.output
