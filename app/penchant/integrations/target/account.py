"""Target's Admin API, as far as it takes to keep audiences there."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Literal, Self, TypeAlias

import httpx
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from penchant.domain.errors import Unavailable
from penchant.integrations.target.attributes import TargetAudience
from penchant_models.errors import BadInput

CALLS_PER_WINDOW, WINDOW_SECONDS = 50, 60
TRIES = 3
PAGE = 500
MEDIA_TYPE = "application/vnd.adobe.target.v3+json"
DESCRIPTION = "Kept by Penchant, whose profile files set this attribute."

Action: TypeAlias = Literal["create", "update", "keep", "conflict"]


class Account(BaseSettings):
    """An OAuth Server-to-Server credential of the Adobe Developer Console."""

    model_config = SettingsConfigDict(env_prefix="PENCHANT_TARGET_", env_ignore_empty=True, frozen=True)

    tenant: str = Field(pattern=r"^[\w-]+$")
    client_id: str = Field(pattern=r"^[!-~]+$")
    client_secret: SecretStr
    scopes: str
    workspace: str | None = None
    api_url: str = Field("https://mc.adobe.io", pattern=r"^https?://")
    token_url: str = Field("https://ims-na1.adobelogin.com/ims/token/v3", pattern=r"^https?://")

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            names = ", ".join(f"PENCHANT_TARGET_{str(problem['loc'][0]).upper()}" for problem in error.errors())
            raise BadInput(f"To reach a Target account, set a valid {names}.") from None


class AdminApi:
    def __init__(
        self,
        account: Account,
        http: httpx.Client,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._account, self._http, self._clock, self._sleep = account, http, clock, sleep
        self._token = ""
        self._answered_at = deque[float](maxlen=CALLS_PER_WINDOW)

    def push(self, wanted: list[TargetAudience], *, dry_run: bool) -> Iterator[tuple[TargetAudience, Action]]:
        """Audiences are known by their names, so a push that was cut short is finished by the next."""
        there = {one["name"]: one for one in self._audiences() if one.get("status") != "deleted"}
        for audience in wanted:
            found = there.get(audience.name)
            if found and "targetRule" not in found:
                found = self._call("GET", f"audiences/{found['id']}")
            action = _action(audience, found)
            body = {"name": audience.name, "description": DESCRIPTION, "targetRule": audience.rule}
            body |= {"workspace": self._account.workspace} if self._account.workspace else {}
            if not dry_run and action in ("create", "update"):
                self._call(*(("PUT", f"audiences/{found['id']}") if found else ("POST", "audiences")), body)
            yield audience, action

    def _audiences(self) -> Iterator[dict[str, Any]]:
        offset = 0
        while True:
            page = self._call("GET", f"audiences?limit={PAGE}&offset={offset}")
            yield from page["audiences"]
            offset += len(page["audiences"])
            if not page["audiences"] or offset >= page["total"]:
                return

    def _call(self, method: str, path: str, body: object = None) -> Any:
        """Target answers 503, not 429, past its rate, which other tools on the account share."""
        account, renewed = self._account, False
        for tries_left in reversed(range(TRIES)):
            if len(self._answered_at) == CALLS_PER_WINDOW:
                self._sleep(max(self._answered_at[0] + WINDOW_SECONDS - self._clock(), 0))
            self._token = self._token or self._sign_in()
            headers = {"Authorization": f"Bearer {self._token}", "X-Api-Key": account.client_id}
            headers["Accept" if body is None else "Content-Type"] = MEDIA_TYPE
            url = f"{account.api_url.rstrip('/')}/{account.tenant}/target/{path}"
            response = self._send(method, url, headers=headers, json=body)
            self._answered_at.append(self._clock())
            if response.status_code == 401 and not renewed:
                self._token, renewed = "", True
            elif response.status_code == 503 and tries_left:
                self._sleep(WINDOW_SECONDS)
            else:
                break
        return _content(response, "Target")

    def _sign_in(self) -> str:
        account = self._account
        form = {
            "grant_type": "client_credentials",
            "client_id": account.client_id,
            "client_secret": account.client_secret.get_secret_value(),
            "scope": account.scopes,
        }
        return str(_content(self._send("POST", account.token_url, data=form), "Adobe's sign-in")["access_token"])

    def _send(self, method: str, url: str, **options: Any) -> httpx.Response:
        try:
            return self._http.request(method, url, **options)
        except httpx.TransportError as error:
            raise Unavailable(f"{httpx.URL(url).host} did not answer: {error}. It is safe to push again.") from None


def _action(audience: TargetAudience, found: dict[str, Any] | None) -> Action:
    if found is None:
        return "create"
    if found.get("targetRule") == audience.rule:
        return "keep"
    return "update" if found.get("description") == DESCRIPTION else "conflict"


def _content(response: httpx.Response, who: str) -> Any:
    said = f"{who} answered {response.status_code}: {' '.join(response.text[:500].split())}"
    if response.is_server_error:
        raise Unavailable(f"{said} It is safe to push again.")
    try:
        return response.raise_for_status().json()
    except (httpx.HTTPStatusError, ValueError):
        raise BadInput(said) from None
