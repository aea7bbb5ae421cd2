"""python-bugzilla, with the calls that it lacks and without its guesses."""

from datetime import UTC, datetime
from typing import Any, Literal

import requests
from bugzilla import Bugzilla

Protocol = Literal["rest", "xmlrpc"]
Flavour = Literal["auto", "upstream", "redhat"]
Params = dict[str, Any]

_ENDPOINTS = {"rest": "rest/", "xmlrpc": "xmlrpc.cgi"}


class Client(Bugzilla):  # type: ignore[misc]
    """Bugs come as Bugzilla sent them.

    The library's own reads rename Red Hat's fields, cut its lists to one item, fetch every comment
    and fail a whole page for one odd bug.
    """

    def __init__(
        self,
        site: str,
        api_key: str | None,
        protocol: Protocol,
        flavour: Flavour,
        session: requests.Session,
    ) -> None:
        self._flavour = flavour
        super().__init__(
            f"{site}/{_ENDPOINTS[protocol]}",
            api_key=api_key,
            force_rest=protocol == "rest",
            force_xmlrpc=protocol == "xmlrpc",
            use_creds=False,
            requests_session=session,
        )

    @property
    def is_red_hat(self) -> bool:
        return bool(self._is_redhat_bugzilla)

    def raw_bug(self, bug_id: int, fields: list[str]) -> Any:
        return self._backend.bug_get([bug_id], [], {"include_fields": fields})

    def raw_search(self, params: Params) -> Any:
        return self._backend.bug_search({name: self._sent(each) for name, each in params.items()})

    def raw_products(self, params: Params) -> Any:
        if self.is_rest():
            return self._backend._get("/product", params)
        return self._proxy.Product.get(params)

    def raw_time(self) -> Any:
        return self._backend._get("/time") if self.is_rest() else self._proxy.Bugzilla.time()

    def _sent(self, value: object) -> object:
        """A time in any other form would be read in the server's zone."""
        if not isinstance(value, datetime):
            return value
        moment = value.astimezone(UTC)
        return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if self.is_rest() else moment

    def _detect_is_redhat_bugzilla(self) -> bool:
        if self._flavour == "auto":
            return bool(super()._detect_is_redhat_bugzilla())
        return self._flavour == "redhat"
