"""Signs in as a GitHub App."""

import time
from pathlib import Path

from ayes.errors import SetupError

# GitHub takes a JWT that ends within 10 minutes, and advises dating it a minute back against clock drift.
_DRIFT_SECONDS, _LIFE_SECONDS = 60, 8 * 60


class AppKey:
    """A GitHub App's private key."""

    def __init__(self, app_id: str, path: Path) -> None:
        """Raises SetupError if the key cannot sign."""
        try:
            import cryptography  # noqa: F401 - PyJWT needs it for RS256
            import jwt
        except ImportError:
            raise SetupError("A GitHub App needs the extra `github`: pip install 'ayes[github]'") from None
        self._app_id, self._encode = app_id, jwt.encode
        try:
            self._pem = path.read_bytes()
            self.jwt()
        except OSError as error:
            raise SetupError(f"cannot read the GitHub App's key {path}: {error.strerror}") from None
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise SetupError(
                f"{path} is not a GitHub App's private key, which is an RSA key in PEM"
            ) from None

    def jwt(self) -> str:
        """Gives a token with which the app asks for an installation's token."""
        now = int(time.time())
        claims = {"iat": now - _DRIFT_SECONDS, "exp": now + _LIFE_SECONDS, "iss": self._app_id}
        return self._encode(claims, self._pem, algorithm="RS256")
