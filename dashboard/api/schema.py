"""The parts of the OpenAPI schema that come from the options structs."""

from typing import Any

import msgspec

from dashboard.actions import startable

NEW_RUN = {"$ref": "#/components/schemas/NewRun"}


def add_run_options(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    kinds = startable()
    options, parts = msgspec.json.schema_components(
        kinds.values(), ref_template="#/components/schemas/{name}"
    )
    choices = [
        {
            "title": struct.title,
            "type": "object",
            "required": ["kind"],
            "properties": {
                "kind": {"const": kind},
                "name": {"type": "string", "maxLength": 300},
                "options": one,
            },
        }
        for (kind, struct), one in zip(kinds.items(), options, strict=True)
    ]
    result["components"]["schemas"] |= parts | {"NewRun": {"oneOf": choices}}
    return result
