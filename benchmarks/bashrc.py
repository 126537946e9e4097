"""What the built-in agent's commands pay for having the environment of a slow `.bashrc`.

python benchmarks/bashrc.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.agents.builtin.bash import FOLDER

# About as many variables and lines of functions as conda and nvm leave together.
BASHRC = r"""
case $- in *i*) ;; *) return ;; esac
sleep 1
for n in $(seq 30); do export "VARIABLE_$n=/opt/env/$n"; done
for n in $(seq 100); do eval "tool$n() { $(yes 'if [ -n "$1" ]; then echo "$1"; fi;' | head -n 12) }"; done
"""
MEASURE = f"""
TIMEFORMAT='%U %S'
time for n in $(seq 200); do bash -c :; done
time for n in $(seq 200); do BASH_ENV={FOLDER}/start.sh bash -c :; done
"""


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {
            "task.yaml": "instruction: Measure.\ngates: [{name: a, command: 'true'}]",
            "Dockerfile": "FROM harness-base\nCOPY bashrc /root/.bashrc",
            "bashrc": BASHRC,
            "measure.yaml": json.dumps({"turns": [{"shell": MEASURE}]}),
        }
        for file, text in files.items():
            (folder / file).write_text(text)
        settings = [f"tasks={folder}", "model=scripted/measure", f"providers.scripted.scripts={folder}"]
        with tempfile.TemporaryDirectory() as results:
            command = [sys.executable, "-m", "harness", "run", *settings, f"output={results}/sweep"]
            subprocess.run(command, check=True, capture_output=True)
            [saved] = Path(results).glob("sweep/runs/*/rounds/1/conversation.json")
            times = json.loads(saved.read_text())[2]["text"].splitlines()
        for label, line in zip(("a bare bash", "with .bashrc's environment"), times, strict=False):
            print(f"{label:28}{sum(map(float, line.split())) / 200 * 1000:6.1f} ms of processor time")


if __name__ == "__main__":
    main()
