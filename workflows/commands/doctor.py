"""`copydesk doctor`: makes the checks that `train` makes before it starts, all at once and without training."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata

from knowledge.connection import JOB_RETRIES
from knowledge.open import check_store
from serve.cluster.cores import cores
from serve.cluster.nodes import live_nodes
from workflows import environment
from workflows.cluster.hardware import choose_hardware, gpu_supply
from workflows.cluster.preflight import (
    NodeRequirement,
    check_gpus,
    check_job_folder,
    check_local_state,
    check_nodes,
    reachable_knowledge,
    readable_file,
    shared_storage,
)
from workflows.cluster.session import ray_session
from workflows.errors import EXPECTED, InputError
from workflows.files.paths import find_streams, neighbours
from workflows.installation import PACKAGES, REMEDY
from workflows.products.knowledge import locate_knowledge
from workflows.stages.config import ClusterConfig
from workflows.stages.findings import Finding
from workflows.storage import Location


def examine(cluster: ClusterConfig, data: str | None, knowledge: str | None) -> list[Finding]:
    """Checks the packages, MLflow, the storage, any data and knowledge, and Ray, and returns every finding."""
    findings = [_packages(), *check_job_folder()]
    requirements: list[NodeRequirement] = []

    @contextmanager
    def check(name: str) -> Iterator[list[str]]:
        """Records one finding: a pass with what the block adds to the list, or a failure if the block raises."""
        seen: list[str] = []
        try:
            yield seen
        except EXPECTED as error:
            findings.append(Finding(name, "fail", str(error)))
        else:
            findings.append(Finding(name, "pass", " ".join(seen)))

    with ExitStack() as stack:
        with check("mlflow") as seen:
            seen.append(f"The registry holds {len(environment.models().registry().versions())} version(s).")
        with check("storage") as seen:
            requirements.append(stack.enter_context(shared_storage()))
            seen.append(f"{environment.storage()} can be written.")
        if data:
            with check("data") as seen:
                requirements.append(readable_file("the data", _a_file_of(Location.parse(data))))
                seen.append(f"{Location.parse(data)} exists.")
        if knowledge:
            with check("knowledge") as seen:
                place = locate_knowledge(knowledge)
                seen.append(f"The store holds {check_store(place, JOB_RETRIES).entities:,} entities.")
                requirements.append(reachable_knowledge(place))
        with check("ray") as seen:
            if environment.ray_address() is None and cluster == ClusterConfig():
                seen.append(f"RAY_ADDRESS is not set, so commands start a local Ray on {cores()} cores.")
            else:
                stack.enter_context(ray_session(min_cpus=cluster.workers or 1))
                findings += check_nodes(requirements) + check_local_state(gpu_supply().most is not None) + check_gpus()
                hardware = choose_hardware(cluster)
                seen.append(f"Its {len(live_nodes())} node(s) can train with {hardware}.")
    return findings


def _packages() -> Finding:
    owners = metadata.packages_distributions()
    for package in PACKAGES:
        if others := set(owners.get(package, [])) - {"copydesk"}:
            return Finding("packages", "fail", f"{', '.join(others)} also installs a package named {package}. {REMEDY}")
    return Finding("packages", "pass", f"No other package is named {', '.join(PACKAGES)}.")


def _a_file_of(data: Location) -> Location:
    if streams := find_streams(data) or neighbours(data, f"{data.name.lower()}."):
        return streams[0].file
    raise InputError(f"There is no data at {data}. Check the path.")
