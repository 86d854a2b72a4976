import subprocess
import sys
from pathlib import Path


def test_every_network_on_a_stand_in_for_a_gpu():
    checks = Path(__file__).with_name("on_stand_in.py")
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", checks]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
