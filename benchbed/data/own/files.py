"""Which file of a path or folder holds what."""

import re
from difflib import get_close_matches
from pathlib import Path

from benchbed.data.text import COMPRESSED_SUFFIXES
from benchbed.errors import UserError

PARQUET_SUFFIXES = (".parquet", ".pq")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".inter", ".rating", ".negative")
PART_WORDS = {
    "train": {"train", "training"},
    "valid": {"valid", "val", "validation", "dev"},
    "test": {"test", "testing"},
}
_WORDS = {"negatives": {"negative", "negatives"}, **PART_WORDS}
WHOLE = "interactions"


def existing(path: Path) -> Path:
    """`path`, if it is a file or a folder."""
    if path.is_file() or path.is_dir():
        return path
    if path.exists():
        raise UserError(f"{path} is not a regular file. Save the data to one first.")
    others = [other.name for other in path.parent.glob("*")]
    near = get_close_matches(path.name, others, n=1)
    hint = f" Did you mean {path.with_name(near[0])}?" if near else ""
    raise UserError(f"There is no file or folder {path}.{hint}")


def name_of(path: Path) -> str:
    """The dataset's name on boards."""
    if path.is_dir() and suffix_of(path) not in PARQUET_SUFFIXES:
        return path.resolve().name
    return _uncompressed(path).stem


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `a.CSV.gz`."""
    return _uncompressed(path).suffix.lower()


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def find_files(path: Path) -> dict[str, Path]:
    """The files by role: `WHOLE`, or a ready split's parts and negatives; `users` and `items`."""
    single = path.is_file() or suffix_of(path) in PARQUET_SUFFIXES
    found = {WHOLE: path} if single else _in_folder(path)
    main = found.get(WHOLE) or found["train"]
    if main.suffix == ".inter":  # RecBole keeps attributes beside it, under the same name.
        stem = main.stem if WHOLE in found else Path(main.stem).stem
        sides = {side: main.with_name(f"{stem}.{side[:-1]}") for side in ("users", "items")}
        found |= {side: file for side, file in sides.items() if file.is_file()}
    return found


def _in_folder(folder: Path) -> dict[str, Path]:
    tables = [
        file
        for file in sorted(folder.iterdir())
        if suffix_of(file) in _TABLE_SUFFIXES + PARQUET_SUFFIXES
        and not file.name.lower().startswith((".", "readme"))
    ]
    found: dict[str, Path] = {}
    for file in tables:
        # The last word wins, so that `test-run.train.csv` is a training file.
        words = reversed(re.split(r"[\W_]+", file.name.lower()))
        role = next((role for word in words for role in _WORDS if word in _WORDS[role]), None)
        if role and found.setdefault(role, file) != file:
            raise UserError(
                f"{folder} has two {role} files, {found[role].name} and {file.name}. Keep one."
            )
    if "train" in found and "test" in found:
        return found
    whole = [file for file in tables if file.suffix == ".inter"] or tables
    if len(whole) == 1 and not found:
        return {WHOLE: whole[0]}
    held = ", ".join(file.name for file in tables[:8]) or "no tables"
    raise UserError(
        f"A folder needs a train and a test file, and {folder} holds {held}. "
        "To have one table split, name that file."
    )
