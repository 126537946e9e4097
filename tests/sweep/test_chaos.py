import pytest
from chaos import experiment
from engines import private_engine
from support import Sweep, start_harness, wait_for


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with experiment(tmp_path_factory.mktemp("calm")) as calm:
        return calm.finish("calm", attempts=1)


@pytest.mark.xdist_group("chaos")
@pytest.mark.parametrize("failing", [pytest.param(0, marks=pytest.mark.slow), 0.2])
def test_kills_at_random_moments_change_no_outcome(tmp_path, reference, failing):
    with experiment(tmp_path, failing=failing) as stormy:
        kills = stormy.kill_repeatedly("stormy", attempts=2, kills=3, seed=failing)
        assert kills > 0
        stormy.check(stormy.finish("stormy", attempts=2), reference, 0, kills)


@pytest.mark.xdist_group("chaos")
def test_a_restart_of_the_engine_changes_no_outcome_and_clean_empties_it(tmp_path, reference):
    with private_engine() as engine, experiment(tmp_path, env=engine.env) as stormy:
        process = stormy.start("stormy", attempts=2)
        wait_for(lambda: len(Sweep(tmp_path / "stormy").events("worked")) >= 4)
        engine.stop()
        engine.start()
        sweep = stormy.finish("stormy", 2, process)
        assert len(sweep.events("started")) > 6
        assert stormy.check(sweep, reference, 0, kills=0) == 0

        api = engine.client()
        api.tag("harness-base", "somebody-elses")
        theirs = api.create_container("somebody-elses", "true", labels={"harness.owner": "another-machine"})
        assert start_harness("clean", "--all", env=engine.env).wait() == 0
        assert [image["RepoTags"] for image in api.images()] == [["somebody-elses:latest"]]
        assert [container["Id"] for container in api.containers(all=True)] == [theirs["Id"]]
        assert not api.volumes()["Volumes"]
