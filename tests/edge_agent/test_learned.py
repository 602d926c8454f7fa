"""The agent takes what `heatpilot learn` leaves in its state folder."""

from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.models import STARTER_ACTOR
from heatpilot.shared.ids import short_id
from tests.support.actors import nan_when_warm, steady, write_actor


def id_of(path):
    return short_id(path.read_bytes())


def test_a_learned_actor_takes_over_is_rolled_back_and_is_never_taken_again(site):
    settings = {"actor": "", "schedule": {"lower_c": 20, "upper_c": 23}}
    learned = site.folder / "state/home.played.learned.onnx"
    site.start(**settings)
    assert site.step(22)["actor"] == id_of(STARTER_ACTOR)
    good = id_of(write_actor(learned, steady(0.3)))
    assert site.step(22)["actor"] == good

    learned.rename(learned.with_name("home.played.learned-before.onnx"))
    bad = id_of(write_actor(learned, nan_when_warm))
    statuses = [site.step(22) for _ in range(5)]
    assert [status["actor"] for status in statuses] == [bad] * 4 + [good]
    assert f"{bad} was withdrawn, as its output was not finite" in statuses[-1]["problems"][0]
    assert id_of(learned) == good

    site.stop(kill=True)
    learned.rename(learned.with_name("home.played.learned-before.onnx"))
    write_actor(learned, nan_when_warm)
    site.start(**settings)
    assert site.step(22)["actor"] == good


def test_a_damaged_learned_actor_is_named_and_the_next_best_runs(tmp_path):
    (tmp_path / "home.learned.onnx").write_bytes(b"damaged")
    actors = ActorWatch(Settings(state_dir=tmp_path))
    assert actors.look()
    assert (actors.path, actors.is_learned) == (STARTER_ACTOR, False)
    before = write_actor(tmp_path / "home.learned-before.onnx")
    assert actors.look()
    assert (actors.path, actors.is_learned) == (before, True)
    assert "home.learned.onnx: damaged" in actors.problem


def test_a_named_actor_outranks_a_learned_one_and_a_played_one_never_runs_a_real_house(tmp_path):
    named = write_actor(tmp_path / "named.onnx", steady(0.1))
    write_actor(tmp_path / "home.played.learned.onnx")
    for given, path in (({"actor": named, "clock": "mqtt"}, named), ({}, STARTER_ACTOR)):
        actors = ActorWatch(Settings(state_dir=tmp_path, **given))
        assert actors.look()
        assert actors.path == path
