"""The run of a vision-language model. Nothing is trained: it records a base and a prompt."""

from vidmt.config_file import validated
from vidmt.errors import VidmtError
from vidmt.hyperparameters import TrainingConfig
from vidmt.models import bases
from vidmt.models.catalogue import VLM
from vidmt.models.translators.vlm.config import VlmConfig
from vidmt.pipeline.streams import streams
from vidmt.pipeline.translation.train import resolve
from vidmt.pipeline.translation.translate.prompts import locate_base, prompt_of
from vidmt.pipeline.workspace import Workspace
from vidmt.records import InputSizes
from vidmt.run_spec import RunSpec, VideoSpec
from vidmt.storage.run import Run
from vidmt.storage.run_records import RunDescription, SentenceCounts, TrainingOutcome

NONE = "none"  # in place of a digest of what was trained on


def vlm_spec(workspace: Workspace) -> RunSpec:
    """Of `[training]`, only the precision counts."""
    config, translator = workspace.config, workspace.config.translator
    resolve.check_model(config)
    if translator.missing == "drop" and not translator.drop_without:
        raise VidmtError(
            f"{VLM} translates a sentence without video from its text; set translator.missing = "
            "'mask', or name features in translator.drop_without"
        )
    given = {k: v for k, v in (translator.model_extra or {}).items() if k in VlmConfig.model_fields}
    model = validated(VlmConfig, given, VLM, "translator.")
    model = model.model_copy(
        update={"revision": bases.pin(model.base, model.revision, workspace.root)}
    )
    video = VideoSpec(
        model=VLM,
        architecture=model.model_dump(mode="json", include=set(model.video_fields)),
        recipes={},
        features=NONE,
        context_seconds=config.corpus.context_seconds,
    )
    return RunSpec(
        text_model=VLM,
        architecture=model.model_dump(mode="json", exclude=set(model.video_fields)),
        training=TrainingConfig(precision=config.training.precision, patience=None),
        source=config.corpus.source,
        target=config.corpus.target,
        mask=translator.mask,
        data=NONE,
        video=video if streams(config) else None,
    )


def record_vlm(workspace: Workspace, spec: RunSpec, run: Run) -> TrainingOutcome:
    """A base or a prompt that cannot be used leaves no run behind."""
    from vidmt.models.translators.vlm.loading import load_processor

    prompt_of(spec)
    load_processor(locate_base(workspace, spec))
    run.start(RunDescription(spec=spec, sizes=InputSizes(0, 0, {}), extractors={}), {}, [])
    return TrainingOutcome(steps=0, sentences=SentenceCounts(0, 0, 0, 0))
