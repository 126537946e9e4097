"""Where an agent's skills are in its container."""

import asyncio
import posixpath

from harness.agents.extensions.settings import SKILL_FILE, Extensions
from harness.agents.protocol import AGENT_FOLDER
from harness.sandbox.container import Container
from harness.snapshots.host_files import read_folder
from harness.snapshots.tree import FOLDER, Tree, text_file
from harness.tasks.task import Task
from harness.tasks.text_files import read_text

ROOT = f"{AGENT_FOLDER}/skills"


async def bring_skills(container: Container, task: Task, extensions: Extensions) -> list[str]:
    """Returns the folders of skills: the task's, which its image holds, and then the entry's."""
    folders = [posixpath.join(container.workdir, task.skills_dir)] if task.skills_dir else []
    if not extensions.skills:
        return folders
    await container.put(ROOT, await asyncio.to_thread(_files, extensions), owner=container.owner)
    return [*folders, ROOT]


def _files(extensions: Extensions) -> Tree:
    tree: Tree = {"": FOLDER}
    for name, folder in extensions.skills.items():
        tree |= {f"{name}/{path}".rstrip("/"): entry for path, entry in read_folder(folder).items()}
        # As saved on Windows, its front matter would not be found.
        tree[f"{name}/{SKILL_FILE}"] = text_file(read_text(folder / SKILL_FILE).encode())
    return tree
