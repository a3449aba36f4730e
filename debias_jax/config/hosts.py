"""How a process finds the others that train with it."""

import dataclasses

from debias_jax.config.settings import Settings, setting
from debias_jax.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostOptions(Settings):
    """The flags of `jax.distributed`."""

    distributed: str = setting(
        "auto",
        "Whether several processes train one model. auto says yes given --coordinator, or under "
        "srun or mpirun with several tasks. on asks JAX to find the cluster, as on a TPU pod.",
        choices=("auto", "on", "off"),
    )
    coordinator: str | None = setting(None, "HOST:PORT at which process 0 waits for the others.")
    num_processes: int | None = setting(None, "How many processes train together.", minimum=1)
    process_id: int | None = setting(None, "This process's number, from 0.", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.coordinator, self.num_processes, self.process_id) == (None, None, None):
            return
        if self.coordinator is None or self.num_processes is None or self.process_id is None:
            raise InputError("Give --coordinator, --num_processes and --process_id together.")
        if not self.coordinator.rpartition(":")[2].isdecimal() or ":" not in self.coordinator:
            raise InputError(f"--coordinator={self.coordinator} has no port. Write HOST:PORT.")
        if self.process_id >= self.num_processes:
            raise InputError("--process_id counts from 0, so it must be below --num_processes.")
        if self.distributed == "off":
            raise InputError("--coordinator would have no effect with --distributed=off.")
