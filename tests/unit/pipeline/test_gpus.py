import os
import subprocess
import sys


def test_each_job_gets_its_own_visible_gpu(tmp_path):
    code = "import os; from planted.pipeline.gpus import claim_gpu; claim_gpu()"
    code += "; print(os.environ['CUDA_VISIBLE_DEVICES']); input()"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "3,5", "TMPDIR": str(tmp_path)}

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-u", "-c", code], env=environment, text=True, **pipes)

    first, second = start(), start()
    devices = [job.stdout.readline() for job in (first, second)]
    assert sorted(devices) == ["3\n", "5\n"]
    third = start()
    second.communicate("\n")
    assert third.communicate("\n")[0] == devices[1]
    first.communicate("\n")
