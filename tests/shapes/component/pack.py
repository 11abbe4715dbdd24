import pathlib
import shutil
import subprocess
import sys
import sysconfig

shutil.copytree(pathlib.Path(__file__).with_name("tiny"), "stage/tiny", dirs_exist_ok=True)
shutil.copy(sys.argv[1], "stage/tiny")
info = pathlib.Path("stage/tiny-1.0.dist-info")
info.mkdir(exist_ok=True)
(info / "METADATA").write_text("Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
abi = f"cp3{sys.version_info.minor}"
platform = sysconfig.get_platform().replace("-", "_")
(info / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {abi}-{abi}-{platform}\n")
pathlib.Path("wheel").mkdir(exist_ok=True)
subprocess.run([sys.executable, "-m", "wheel", "pack", "stage", "-d", "wheel"], check=True)
