"""What many runs share is made once, and what is large is not kept for every task."""

import gc
import weakref

from harness.once import Once


class Large:
    pass


async def test_only_the_latest_results_stay_in_memory():
    once, made = Once(at_most=3), []

    async def make():
        made.append(weakref.ref(result := Large()))
        return result

    for key in range(50):
        await once(key, make)
        await once("used by every task", make)
    gc.collect()
    assert len(made) == 51
    assert sum(result() is not None for result in made) == 3
