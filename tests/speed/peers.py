"""An environment of its own for each peer."""

import subprocess
import sys
import venv
from importlib.metadata import version

TORCH = f"torch=={version('torch').partition('+')[0]}"
INSTALLS = {
    "recbole": [
        TORCH,
        "--no-deps recbole==1.2.1",
        "numpy<2 scipy<1.13 pandas<2.3 colorlog==4.7.2 colorama==0.4.4 scikit-learn pyyaml "
        "tensorboard thop tabulate plotly texttable psutil tqdm ray setuptools<80",
    ],
    "pyg": [TORCH, "torch_geometric==2.8.1 scipy"],
    "implicit": ["implicit==0.7.3"],
    "irspack": ["irspack==0.5.2 threadpoolctl"],
    "cornac": ["cornac==3.4.0"],
}


def python_for(side, root):
    """The interpreter that runs a side, installed on first use."""
    if side not in INSTALLS:
        return sys.executable
    python, done = root / side / "bin" / "python", root / side / "installed"
    if not done.exists():
        print(f"Installing {side} into {root / side}", file=sys.stderr)
        venv.create(root / side, with_pip=True, symlinks=True)
        for packages in INSTALLS[side]:
            subprocess.run([python, "-m", "pip", "install", "-q", *packages.split()], check=True)
        done.touch()
    return str(python)
