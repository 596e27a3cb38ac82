"""The base and the prompt that a `vlm` run's spec stands for."""

from vidmt.config_file import validated
from vidmt.errors import VidmtError
from vidmt.models import bases
from vidmt.models.translators.vlm.config import VlmConfig, fill
from vidmt.pipeline.translation.text.languages import primary
from vidmt.pipeline.workspace import Workspace
from vidmt.run_spec import RunSpec


def config_of(spec: RunSpec) -> VlmConfig:
    return validated(VlmConfig, spec.model_settings, spec.name, "translator.")


def locate_base(workspace: Workspace, spec: RunSpec) -> bases.Base:
    config = config_of(spec)
    return bases.locate(config.base, config.revision or "", workspace.root)


def prompt_of(spec: RunSpec) -> str:
    """With the languages' names filled in, and `{sentence}` left."""
    prompt = config_of(spec).prompt
    codes = {"source_language": spec.source, "target_language": spec.target}
    return fill(prompt, {key: _name(code) for key, code in codes.items() if f"{{{key}}}" in prompt})


def _name(code: str) -> str:
    from transformers.models.whisper.tokenization_whisper import LANGUAGES

    if not (name := LANGUAGES.get(primary(code))):
        raise VidmtError(
            f"vidmt has no name for the language '{code}'; write it out in translator.prompt"
        )
    return name.title() if code.lower() == primary(code) else f"{name.title()} ({code})"
