# All that an agent is ever told. Only the {names} shown are filled in; all else is literal.
first: |-
  {instruction}

  {notes}
workspace_only: >-
  When you stop, the files in {workdir} are checked in a fresh container. Running processes, installed
  packages and files elsewhere are not graded.
protected: "These paths are put back to their original state before every check: {paths}"
ignored: "Your versions of these paths are left out of every check, so they must be rebuildable: {paths}"

failure: "The gate '{gate}' failed (attempt {attempt}): {ending}, score {score}. Find the cause, fix it, then stop."
output: |-
  Its output:
  {output}
repeated: >-
  The gate '{gate}' failed again in just the same way (attempt {attempt}): {ending}, score {score}. Your last
  change did not affect it. Try another approach.
unchanged: >-
  No file has changed since the gate '{gate}' failed, so it still fails (attempt {attempt}). The task is not
  done until it passes.
keep_working: You have budget left. Check your work against the task, test it, and improve what you can.

carry_on: You were interrupted, and your processes were stopped. Carry on from where you were.
incident: "While you worked, {incident}."
restarted: Your container was restarted. Its files were kept, but no process that you started is running.
restarted_without_files: >-
  Your container was restarted. No process that you started is running, and what was not saved is gone.
services_stopped: If the checks need services of yours, start them again before you stop.
taken_over: Work on this task has already begun, and its files are in place. Carry it on.
message: |-
  A message from the person who runs this evaluation:
  {message}
