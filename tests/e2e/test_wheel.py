import os
import subprocess
import sys
import zipfile

from helpers import FEW, ROOT


def test_the_wheel_trains_and_reports_in_an_empty_folder(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {"nonlinlab/conf/train.yaml", "nonlinlab/py.typed"} <= set(wheel.namelist())
    (tmp_path / "empty").mkdir()
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    for words in (["train", "model=gcn", "debug=default", *FEW], ["report", "outputs"]):
        subprocess.run([sys.executable, "-m", "nonlinlab", *words], cwd=tmp_path / "empty", env=environment, check=True)
    assert (tmp_path / "empty/outputs/report.html").exists()
    assert list((tmp_path / "site").rglob("*.nbi")), "the wheel's own kernels were compiled and cached"
