"""The split of Gowalla check-ins from He et al., "LightGCN" (SIGIR 2020)."""

from benchbed.api import Dataset, RawFiles, Remote, Tables, read_item_lists

BASE = (
    "https://raw.githubusercontent.com/gusye1234/LightGCN-PyTorch/"
    "947ca2b3b1d2d3545b114145710cb06c4e57b3d2/data/gowalla"
)
USERS, TRAINING_PAIRS = 29_858, 810_128
REMOTES = (
    Remote(f"{BASE}/train.txt", words=USERS + TRAINING_PAIRS),
    Remote(f"{BASE}/test.txt", "099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3"),
)


class Gowalla(Dataset):
    """1 million check-ins by 29,858 users, with LightGCN's published split."""

    raw = RawFiles("gowalla", ("train.txt", "test.txt"), REMOTES)

    def load(self) -> Tables:
        import pandas as pd

        parts = (read_item_lists(path, "ascii").assign(part=path.stem) for path in self.files())
        return Tables(pd.concat(parts))
