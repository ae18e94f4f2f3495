"""Treats a command as srun does: `python line_relay.py TASKS LABEL COMMAND...`.

Every task gets all the input, and output is passed on only in whole lines.
"""

import os
import subprocess
import sys
import threading

count, label, *command = sys.argv[1:]
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
tasks = [
    subprocess.Popen(command, env=os.environ | {"SLURM_PROCID": str(number)}, **pipes)
    for number in range(int(count))
]


def pass_on(task):
    for line in task.stdout:
        os.write(1, label.encode() + line)


for task in tasks:
    threading.Thread(target=pass_on, args=(task,)).start()
while received := os.read(0, 1 << 16):
    for task in tasks:
        task.stdin.write(received)
        task.stdin.flush()
for task in tasks:
    task.stdin.close()
