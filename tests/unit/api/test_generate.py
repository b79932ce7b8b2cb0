from pathlib import Path

import orjson

from raycontroller.api.crds import build_crd
from raycontroller.api.generate import generated_files
from raycontroller.api.schema.kinds import KINDS

ROOT = Path(__file__).parents[3]
ANNOTATION_LIMIT = 256 * 1024


def test_the_crds_and_the_reference_match_the_models():
    files = generated_files()
    stale = [str(path) for path, text in files.items() if (ROOT / path).read_text(encoding="utf-8") != text]
    assert not stale, "run: python -m raycontroller.api.generate"
    assert {path.relative_to(ROOT) for path in (ROOT / "config/crd").iterdir()} <= files.keys()


def test_every_field_is_described():
    schemas = [model.model_json_schema() for kind in KINDS for model in (kind.spec, kind.status)]
    models = [model for schema in schemas for model in (schema, *schema["$defs"].values())]
    fields = {
        f"{model['title']}.{name}": field for model in models for name, field in model["properties"].items()
    }
    assert [name for name, field in fields.items() if not field.get("description")] == []


def test_every_crd_fits_kubectl_s_annotation():
    assert max(len(orjson.dumps(build_crd(kind))) for kind in KINDS) < ANNOTATION_LIMIT
