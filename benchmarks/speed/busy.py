"""Times training while every core has a busy process too: python -m benchmarks.speed.busy nrms|kobe DATA THREADS."""

import subprocess
import sys
from contextlib import ExitStack
from itertools import islice

from benchmarks.speed import timing
from workflows import environment

_PRESETS = {"nrms": "paper", "kobe": "small"}
_STEPS = 24


def step_seconds(kind: str, data: str, threads: int) -> float:
    import torch

    from modeling.cpu.variables import prepare_running_process
    from modeling.training.distributed import DistributedContext
    from workflows.commands.request import TrainRequest
    from workflows.files.context import ReadContext
    from workflows.stages.inputs import Resources
    from workflows.training.job import Job

    request = TrainRequest(kind, kind, data)
    config, prepared = request.prepare(_PRESETS[kind], request.open(ReadContext()), Resources(environment.storage()))
    prepare_running_process()
    torch.set_num_threads(threads)
    job = Job(request.spec, config, prepared, environment.storage())
    trainer = job.new_trainer(DistributedContext(torch.device("cpu")))
    first, *others = islice(trainer.micro_batches(0), _STEPS + 1)
    trainer.step(trainer.model, first)

    with ExitStack() as stack:
        for _ in range(timing.THREADS):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        return timing.seconds(lambda: [trainer.step(trainer.model, each) for each in others]) / len(others)


if __name__ == "__main__":
    environment.set_library_defaults()
    timing.report({"step_ms": 1000 * step_seconds(sys.argv[1], sys.argv[2], int(sys.argv[3]))})
