"""The latest drift report of each model."""

from penchant.domain.drift import Drift
from penchant.storage.documents import Documents

reports = Documents("drift_reports", "drift report", Drift)
