"""An environment of its own for each peer."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version


@dataclass
class Peer:
    installs: list[str]
    """The arguments of each `pip install`, in order."""
    python: str | None = None
    """The interpreter to find on PATH, for a peer that has no build for ours."""


OUR_TORCH = f"torch=={version('torch').partition('+')[0]}"
OLD_PYTHON, OLD_TORCH = "python3.11", "torch==2.13.0"
PEERS = {
    "recbole": Peer(
        [
            OLD_TORCH,
            "--no-deps recbole==1.2.1",
            "numpy<2 scipy<1.13 pandas<2.3 colorlog==4.7.2 colorama==0.4.4 scikit-learn pyyaml "
            "tensorboard thop tabulate plotly texttable psutil tqdm ray setuptools<80",
        ],
        OLD_PYTHON,
    ),
    "rectools": Peer([f"{OLD_TORCH} rectools[torch]==0.19.0"], OLD_PYTHON),
    "pyg": Peer([OUR_TORCH, "torch_geometric==2.8.1 scipy"]),
    "implicit": Peer(["implicit==0.7.3"], OLD_PYTHON),
    "irspack": Peer(["irspack==0.5.2 optuna threadpoolctl"]),
    "cornac": Peer(["cornac==3.4.0"]),
}


def python_for(side, root):
    """The interpreter that runs a side, installed on first use."""
    if side not in PEERS:
        return sys.executable
    peer, folder = PEERS[side], root / side
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists() or done.read_text() != repr(peer):
        base = shutil.which(peer.python) if peer.python else sys.executable
        if base is None:
            sys.exit(f"{side} has no build for this Python. Put {peer.python} on your PATH.")
        print(f"Installing {side} into {folder}", file=sys.stderr)
        subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
        for packages in peer.installs:
            subprocess.run([python, "-m", "pip", "install", "-q", *packages.split()], check=True)
        done.write_text(repr(peer))
    return str(python)
