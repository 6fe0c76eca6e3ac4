"""Which roles may ask for which address. Whatever is not granted is for admins alone."""

import re
from functools import cached_property

from penchant.domain.keys import STAFF, Role


class Rights:
    """The grants under one `root` address. An editor may also do all that a viewer may.

    A grant is a method and then paths, such as `POST models/*/(promote|rollback) preview`.
    A `*` stands for one step of a path, and `**` for the rest of it.
    """

    def __init__(self, root: str, *, viewer: list[str], editor: list[str]) -> None:
        self.root, self._viewer, self._editor = root, viewer, editor

    def roles_for(self, method: str, path: str) -> tuple[Role, ...]:
        """`path` is decoded and has no query, as the router sees it."""
        asked = f"{method} {path}"
        return next((roles for granted, roles in self._grants if granted.fullmatch(asked)), ("admin",))

    @cached_property
    def _grants(self) -> list[tuple[re.Pattern[str], tuple[Role, ...]]]:
        return [(self._pattern(self._viewer), STAFF), (self._pattern(self._editor), ("admin", "editor"))]

    def _pattern(self, grants: list[str]) -> re.Pattern[str]:
        each = [f"{method} {self.root}/{path}/?" for method, *paths in map(str.split, grants) for path in paths]
        return re.compile("|".join(each).replace(".", r"\.").replace("**", ".+").replace("*", "[^/]+"))
