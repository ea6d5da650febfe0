"""The settings of a chat model that is asked for help, here or behind an endpoint."""

from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from planted.config.section import Section


class Helper(Section):
    """A second model, for the metrics and labels that need one. Give `pretrained`, or `url` and `model`."""

    pretrained: str | None = Field(None, description="A Hugging Face chat model, by hub name or folder.")
    url: str | None = Field(None, description="An OpenAI-compatible endpoint, up to `/chat/completions`.")
    model: str | None = Field(None, description="The endpoint's name for its model.")
    key_variable: str | None = Field(None, description="The name of the environment variable that holds its key.")
    max_tokens: int = Field(1024, ge=1, description="The limit on a reply. A model that thinks first needs many.")
    timeout: float = Field(60, gt=0, description="Seconds to wait for the endpoint.")
    extra_body: dict[str, Any] | None = Field(
        None, description="Further fields for each request, such as those that switch thinking off or pin a provider."
    )
    retries: int = Field(
        12,
        ge=0,
        description="After a time-out, a lost connection, or the status 408, 409, 429 or 5xx. "
        "The waits grow to 8 s, or follow `Retry-After`.",
    )

    @model_validator(mode="after")
    def _check_model_and_address(self) -> Self:
        """Requires one model, and refuses an address or a variable that may hold a secret, since configs are stored."""
        if bool(self.pretrained) == bool(self.url) or bool(self.url) != bool(self.model):
            raise ValueError("give either 'pretrained', or 'url' and 'model'.")
        address = urlsplit(self.url or "")
        if self.url and (address.scheme not in ("http", "https") or "@" in address.netloc or address.query):
            raise ValueError("'url' must start with http:// or https://, and hold no password or query. Mend it.")
        if self.key_variable and not (self.key_variable.isidentifier() and self.key_variable.isupper()):
            raise ValueError("'key_variable' is a name such as MY_API_KEY. Put the key itself in that variable.")
        return self
