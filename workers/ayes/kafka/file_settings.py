"""The base of the settings that may also come from ayes.toml or a folder of secrets."""

from typing import Any

from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SecretsSettingsSource,
    TomlConfigSettingsSource,
)

from ayes.config import ConfigFile


class _Settings(TomlConfigSettingsSource):
    """Gives a class of settings its own part of the file, which all commands share."""

    def __init__(self, settings: type[BaseSettings], file: ConfigFile) -> None:
        self._own = {key: value for key, value in file.values.items() if key in settings.model_fields}
        super().__init__(settings, file.path if file.exists else None)

    def _read_file(self, file_path: Any) -> dict[str, Any]:
        return self._own


class FileSettings(BaseSettings):
    """Settings that come from arguments, variables, files of secrets and ayes.toml, in that order."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        file = ConfigFile()
        secrets = SecretsSettingsSource(settings_cls, file.secrets_dir())
        return init_settings, env_settings, secrets, _Settings(settings_cls, file)
