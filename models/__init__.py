"""Ready-trained actors, their cards, and the configs that rebuild them."""

from pathlib import Path

STARTER_DIR = Path(__file__).parent / "starter"
STARTER_ACTOR = STARTER_DIR / "actor.onnx"
BOPTEST_ACTOR = Path(__file__).parent / "boptest" / "actor.onnx"
BY_NAME = {actor.parent.name: actor for actor in (STARTER_ACTOR, BOPTEST_ACTOR)}
GRAPHS_DIR = Path(__file__).with_name("graphs")
