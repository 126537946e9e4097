"""A task's docker-compose.yaml, merged with the rest of the task as Harbor merges it."""

from pathlib import Path

from harness.errors import BadInput
from harness.tasks.build import Dockerfile
from harness.tasks.compose.reader import Project, Surroundings, read_compose_file, read_project
from harness.tasks.compose.variables import Variables
from harness.tasks.harbor.keys import EnvironmentKeys
from harness.tasks.task import MAIN, UNLIMITED, Env, Startup, Task

COMPOSE_FILE = "docker-compose.yaml"
MAIN_IMAGE = "the-image-of-main"
OLD_LOG_MOUNTS = ("${HOST_VERIFIER_LOGS_PATH}", "${HOST_AGENT_LOGS_PATH}", "${HOST_ARTIFACTS_PATH}")


def read_services(folder: Path, environment: EnvironmentKeys, env: Env) -> Project:
    context = folder / "environment"
    data = read_compose_file(origin := context / COMPOSE_FILE)
    match data:
        case {"services": {"main": {"volumes": list(volumes)}}}:  # Those folders are there without a mount.
            volumes[:] = [one for one in volumes if not any(old in str(one) for old in OLD_LOG_MOUNTS)]
    harbors = {
        "CONTEXT_DIR": ".",
        "MAIN_IMAGE_NAME": MAIN_IMAGE,
        "PREBUILT_IMAGE_NAME": environment.docker_image,
        "CPUS": environment.cpus and f"{environment.cpus:g}",
        "MEMORY": environment.memory_mb and f"{environment.memory_mb}M",
    }
    try:
        saved = Variables({}).in_file(context / ".env") if (context / ".env").is_file() else {}
    except ValueError as problem:
        raise BadInput(f"{context / '.env'}: {problem}") from None
    variables = {**saved, **env, **{name: str(value) for name, value in harbors.items() if value}}
    around = Surroundings(
        origin, folder, environment.baseline, variables, environment.build_timeout_sec, True
    )
    return read_project(data, around)


def image_of_main(project: Project, has_dockerfile: bool) -> str | Dockerfile | None:
    """Beside a Dockerfile, a name is only what to call the image that is built."""
    image = project.services[MAIN].image
    if isinstance(image, Dockerfile):
        return image if image.path.is_file() else None
    return None if has_dockerfile or image == MAIN_IMAGE else image


def with_services(task: Task, project: Project) -> Task:
    main, startup = project.services[MAIN], task.startup or Startup()
    limits = {name: limit for name, limit in main.resources if limit != getattr(UNLIMITED, name)}
    services = {
        name: service.model_copy(update={"image": task.image}) if service.image == MAIN_IMAGE else service
        for name, service in project.services.items()
    }
    services[MAIN] = main.model_copy(update={"image": None, "env": {}, "command": None})
    changes = {
        "env": main.env | task.env,
        "resources": task.resources.model_copy(update=limits),
        "services": services,
        "caveats": task.caveats + list(dict.fromkeys(project.caveats)),
    }
    if main.is_cut_off:
        sealed = [
            gate if gate.own_system else gate.model_copy(update={"network": "none"}) for gate in task.gates
        ]
        startup = startup.model_copy(update={"network": None})
        changes |= {"network": "none", "gates": sealed}
    changes["startup"] = startup.model_copy(update={"command": main.command})
    return task.model_copy(update=changes)
