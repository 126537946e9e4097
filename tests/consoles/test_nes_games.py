"""A game that misses its split hangs for a frame, and then depends on what the specification leaves open."""

import random

import pytest
from consoles.native_console import Console


@pytest.mark.slow
def test_no_game_ever_loses_a_frame(tmp_path):
    console = Console("nes", tmp_path)
    [games] = [stage for stage in console.generator.STAGES if stage.name == "games"]
    for name, make in games.tests.items():
        cartridge, _, playing = make(random.Random(name)).partition(" film=0 ")
        moves = [word for word in playing.split() if word[0] != "?"]
        frames = sum(int(word[4:], 16) for word in moves if word.startswith("run="))
        [answer] = console.reference.answers([" ".join([cartridge, "?@10:1", *moves, "?@10:1"])])
        before, after = (int(word[4:], 16) for word in answer.split())
        assert (after - before) % 256 == frames % 256, name
