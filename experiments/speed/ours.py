"""debias-jax as a contender: the loop of `debias-jax train`, with its defaults."""

from typing import Any

from debias_jax import TrainConfig, tune_malloc
from debias_jax.training.loop import Stepper
from debias_jax.training.setup import Setup, set_up
from debias_jax.training.splits import load_splits
from debias_jax.training.step import State
from speed.turns import Pause
from speed.workload import Workload


def prepare(workload: Workload, regime: str = "plain", **settings: Any) -> tuple[Setup, State]:
    """Returns the run before its first step."""
    config = TrainConfig(
        train=(workload.train,),
        dev=(workload.dev,),
        encoder=workload.encoder,
        output_dir=workload.output_dir,
        batch_size=workload.batch_size,
        learning_rate=workload.learning_rate,
        epochs=workload.epochs,
        **workload.needs(regime) | settings,
    )
    return set_up(config, *load_splits(config))


def train(workload: Workload, pause: Pause, regime: str = "plain", **settings: Any) -> None:
    """Trains until the process is ended."""
    tune_malloc()
    stepper = Stepper(*prepare(workload, regime, **settings))
    while True:
        pause(stepper.advance(workload.turn).sentences)
