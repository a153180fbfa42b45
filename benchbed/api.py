"""All that a plugin may import. `docs/api.md` describes each name."""

from benchbed.errors import Unfit as Unfit
from benchbed.errors import UserError as UserError
from benchbed.kinds.dataset import Dataset as Dataset
from benchbed.kinds.dataset import DatasetParams as DatasetParams
from benchbed.kinds.dataset import Tables as Tables
from benchbed.settings import Params as Params
from benchbed.settings import Range as Range
from benchbed.settings import search as search
from benchbed.settings import setting as setting
