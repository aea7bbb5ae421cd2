"""Reading the config file."""

import os
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from crdtrack.config.fields import read_secret
from crdtrack.config.settings import Config
from crdtrack.config.streams import StreamSources
from crdtrack.model.errors import BadInput
from crdtrack.schema.documents import Unparsable, decode_text

_LARGEST_MIB = 1
CONFIG_VARIABLE = "CRDTRACK_CONFIG"

_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list",
    "frozen_set_type": "must be a list",
    "int_parsing": "must be a whole number",
    "string_type": "must be a single value",
    "bool_parsing": "must be true or false",
}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as they were typed, so that 4.10 is not 4.1, and refuses a repeated key."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_config(path: Path | None, sources: StreamSources) -> Config:
    """Read the file at `path`, or else the one that the environment names."""
    if path is None:
        if not os.environ.get(CONFIG_VARIABLE):
            raise BadInput(f"no config file: name one with --config or ${CONFIG_VARIABLE}")
        path = Path(os.environ[CONFIG_VARIABLE])
    context = {"folder": path.absolute().parent, "sources": sources}
    try:
        config = Config.model_validate(_read(path), context=context)
    except ValidationError as error:
        raise BadInput(f"{path}: {_describe(error)}") from None
    for webhook in config.webhooks:
        if read_secret(webhook.secret_env, None):
            webhook.signing_key()
    return config


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_MIB * 2**20 + 1)
        if len(data) > _LARGEST_MIB * 2**20:
            raise BadInput(f"{path}: it is larger than the limit of {_LARGEST_MIB} MiB")
        # Text copied from a web page has no-break spaces, which YAML would take for letters.
        text = decode_text(data).replace("\xa0", " ")
        documents = [d for d in yaml.load_all(text, _Loader) if d is not None]
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "; indent with spaces" if "\\t" in str(error.problem) else ""
        raise BadInput(f"{path}{line}: {error.problem}{advice}") from None
    except (Unparsable, yaml.YAMLError):
        raise BadInput(f"{path}: not UTF-8 or UTF-16 text") from None
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply") from None
    if len(documents) != 1:
        raise BadInput(f"{path}: holds {len(documents)} YAML documents, and must hold one")
    return documents[0]


def _describe(error: ValidationError) -> str:
    first = error.errors()[0]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    message = _PLAIN_WORDS.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    message = message.replace("Input should be", "must be")
    return f"{where.lstrip('.')}: {message}" if where else message
