"""Pydantic's complaints in the product's words."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError


def field_path(location: Sequence[str | int]) -> str:
    """`placements[0].name`"""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


def complaint(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "extra_forbidden":
        return "there is no such field"
    if problem["type"].startswith(("date_from", "date_parsing", "datetime_from", "datetime_parsing")):
        return "write a real date with the year first, such as 2027-01-31"
    if problem["type"] == "too_short" and problem["ctx"]["min_length"] == 1:
        return "it cannot be empty"
    message = str(problem["msg"]).removeprefix("Value error, ").rstrip(".")
    return message[0].lower() + message[1:] if message[1:2].islower() else message


def complaints(error: ValidationError) -> list[str]:
    """One for each mistake. Pydantic also calls a list too short when it has dropped a member that was wrong."""
    problems = error.errors()
    parents = {problem["loc"][:depth] for problem in problems for depth in range(len(problem["loc"]))}
    own = (problem for problem in problems if problem["type"] != "too_short" or problem["loc"] not in parents)
    return [f"{field_path(problem['loc'])}: {complaint(problem)}".removeprefix(": ") for problem in own]


def first_complaint(error: ValidationError, *within: str | int) -> tuple[str, str]:
    """The path of the first field that is wrong, and what is wrong with it."""
    problem = error.errors()[0]
    return field_path((*within, *problem["loc"])), complaint(problem)
