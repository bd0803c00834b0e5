import subprocess
import sys

for rate in ("0.1",):
    job = subprocess.run([sys.executable, "job.py", rate], capture_output=True, text=True)
    if job.returncode:
        sys.exit(f"the job with rate {rate} failed")
    print(rate, job.stdout.strip())
