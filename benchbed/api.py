"""All that a plugin may import. `docs/api.md` describes each name."""

from benchbed.data.download import RawFiles as RawFiles
from benchbed.data.download import Remote as Remote
from benchbed.data.lists import read_item_lists as read_item_lists
from benchbed.data.lists import read_negatives as read_negatives
from benchbed.data.published import read_chunks as read_chunks
from benchbed.data.published import read_columns as read_columns
from benchbed.errors import Unfit as Unfit
from benchbed.errors import UserError as UserError
from benchbed.kinds.dataset import Dataset as Dataset
from benchbed.kinds.dataset import DatasetParams as DatasetParams
from benchbed.kinds.dataset import Tables as Tables
from benchbed.settings import Params as Params
from benchbed.settings import Range as Range
from benchbed.settings import search as search
from benchbed.settings import setting as setting
