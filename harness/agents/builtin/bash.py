"""Runs the model's commands in the environment that a person would have in a terminal there.

Images activate conda, a venv or nvm in `.bashrc`, which only an interactive shell reads and which can take a
second. So it is read once, and each command starts from the variables and functions that it left.
"""

import shlex

from harness.agents.protocol import AGENT_FOLDER
from harness.sandbox.container import Container, Result
from harness.snapshots import tree
from harness.snapshots.tree import text_file

FOLDER = f"{AGENT_FOLDER}/bash"
MAX_ARGUMENT_BYTES = 100_000  # Linux takes 128 KiB in one argument.
BASHRC_S = 60

# The empty file comes first, so that a .bashrc that hangs, exits or starts another shell does so only once.
_START = f"""
if [[ ! -e {FOLDER}/saved.sh || ~/.bashrc -nt {FOLDER}/saved.sh ]]; then
    : > {FOLDER}/saved.sh && "$BASH" -ic '. {FOLDER}/save.sh >| {FOLDER}/saved.sh' < /dev/null > /dev/null
fi 2> /dev/null
. {FOLDER}/saved.sh 2> /dev/null || :
"""
# Functions with one leading underscore are completions: thousands of lines that no command needs.
_SAVE = r"""
set +eu
IFS=$'\n'
unset HISTFILE
export -n PWD OLDPWD SHLVL PS1 _
export -p
echo 'shopt -s extglob'
for name in $(compgen -A function); do
    [[ $name == _[!_]* ]] || declare -f -- "$name"
done
shopt -p extglob
"""


class Bash:
    def __init__(self, container: Container, max_output_bytes: int) -> None:
        self._container, self._max_output_bytes = container, max_output_bytes

    async def move_in(self) -> None:
        """Reads `.bashrc` now, which is off the agent's clock."""
        container = self._container
        own = container.blueprint.declared_env.get("BASH_ENV")
        start = (
            f'BASH_ENV={shlex.quote(own)}; eval ". \\"$BASH_ENV\\"" 2> /dev/null' if own else "unset BASH_ENV"
        )
        files = {
            "": tree.FOLDER,
            "start.sh": text_file((start + _START).encode()),
            "save.sh": text_file(_SAVE.encode()),
        }
        await container.put(FOLDER, files, owner=container.owner)
        await self.run(":", BASHRC_S)

    async def run(self, command: str, timeout_s: float) -> Result:
        container, argv = self._container, ["bash", "-c", command]
        await container.make_folder(container.workdir)
        if len(text := command.encode()) > MAX_ARGUMENT_BYTES:
            await container.put(AGENT_FOLDER, {"command.sh": text_file(text)})
            argv = ["bash", f"{AGENT_FOLDER}/command.sh"]
        env = {"BASH_ENV": f"{FOLDER}/start.sh"}
        return await container.run(
            argv, env=env, timeout_s=timeout_s, max_output_bytes=self._max_output_bytes
        )
