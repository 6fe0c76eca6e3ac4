"""Audiences: readable rules, the search for them, and their evaluators and exports."""

from typing import TYPE_CHECKING

from penchant_models.lazy import export_lazily

if TYPE_CHECKING:
    from penchant_models.audiences.config import SearchConfig
    from penchant_models.audiences.labelled import Labelled
    from penchant_models.audiences.report import AudienceReport
    from penchant_models.audiences.rule import Rule
    from penchant_models.audiences.search import find
    from penchant_models.audiences.selection import select

__all__ = ["AudienceReport", "Labelled", "Rule", "SearchConfig", "find", "select"]
export_lazily(__name__)
