"""Gathering what the page shows, of a run or of features alone."""

from vidmt.errors import VidmtError
from vidmt.models.catalogue import VLM
from vidmt.models.extractors.crop import crop_of
from vidmt.models.hardware import choose_device
from vidmt.pipeline.analysis.comparison import compare
from vidmt.pipeline.analysis.report.attention import Attention, attention_maps
from vidmt.pipeline.analysis.report.clips import write_clips
from vidmt.pipeline.analysis.report.folder import ClipFolder
from vidmt.pipeline.analysis.report.gaps import find_gaps
from vidmt.pipeline.analysis.report.page import Grid, Page
from vidmt.pipeline.analysis.report.plots import learning_curves
from vidmt.pipeline.analysis.report.privacy import without_folders
from vidmt.pipeline.analysis.report.rows import clip_rows, sentence_rows
from vidmt.pipeline.analysis.report.scores import score_table
from vidmt.pipeline.features.coverage import Coverage
from vidmt.pipeline.features.current import current_store
from vidmt.pipeline.translation.batches import Stores
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.translation.text.masks import masked
from vidmt.pipeline.translation.translate.compatibility import frames_seen, stores_for
from vidmt.pipeline.translation.translate.system import System
from vidmt.pipeline.workspace import Workspace, local_model
from vidmt.records import Recipe
from vidmt.storage.run import Run
from vidmt.storage.store import stored_recipe

MAX_CLIPS_WITHOUT_A_RUN = 500
FRAMES_WITHOUT_FEATURES = 4


def about_features(workspace: Workspace, folder: ClipFolder, coverage: Coverage) -> Page:
    recipes = _recipes(workspace, coverage)
    stores = {name: current_store(workspace, recipe) for name, recipe in recipes.items()}
    clips = sorted({clip for store in stores.values() for clip in store})
    if not clips:
        raise VidmtError(f"{workspace.root} has no features and no run to report on")
    shown: dict[str, list[Attention]] = {clip: [] for clip in clips[:MAX_CLIPS_WITHOUT_A_RUN]}
    written = write_clips(workspace, folder, shown, stores, FRAMES_WITHOUT_FEATURES)
    gaps = find_gaps(workspace, coverage, recipes, stores)
    return Page(
        verdict=f"No verdict yet: {len(clips):,} clips have features, but nothing is trained.",
        rows=clip_rows(written.scripts),
        written=written,
        facts=[*map(_recipe_in_words, recipes.values())]
        + [f"The first {len(shown)} clips are shown"] * (len(shown) < len(clips)),
        coverage=gaps.by_split(),
        causes=gaps.by_cause(),
    )


def about_run(
    workspace: Workspace,
    folder: ClipFolder,
    coverage: Coverage,
    model: EvaluatedRun,
    twin: EvaluatedRun | None,
) -> Page:
    run, sentences, translations = model.run, model.sentences, model.translations
    own, recipes = stores_for(workspace, run), _recipes(workspace, coverage) | run.recipes
    stores = {name: own.get(name) or current_store(workspace, r) for name, r in recipes.items()}
    gaps = find_gaps(workspace, coverage, recipes, stores)
    # A run that reads video shows only what it read. Any other shows the frames that are stored.
    shown = own if run.spec.video else {n: stores[n] for n in stores if not recipes[n].imported}
    frames = frames_seen(run) or FRAMES_WITHOUT_FEATURES
    written = write_clips(workspace, folder, _attention(workspace, model, own), shown, frames)

    video = compare(sentences, [model], [twin] if twin else []) if run.spec.video else None
    rivals = {
        "withheld_video": translations.withheld_video,
        "wrong_video": translations.wrong_video,
        "text_only": twin.translations.all if twin else {},
    }
    missing = {
        each.clip: gaps.cause(each.clip, [*own])
        for each in sentences
        if video and each.id not in translations.withheld_video
    }
    runs = {"this run": run, "text-only twin": twin.run if twin else None}
    histories = {n: each.outcome.history for n, each in runs.items() if each and each.outcome.step}
    subset = f", only {without_folders(model.evaluation.subset)}" if model.evaluation.subset else ""
    return Page(
        verdict=video.verdict if video else "No verdict: this run reads no video.",
        rows=[*sentence_rows(sentences, translations.all, rivals, written.scripts, missing)],
        written=written,
        subject=f"{run.name} on {model.evaluation.split}{subset}",
        facts=_facts(run),
        coverage=gaps.by_split(),
        causes=gaps.by_cause(),
        scores=score_table(model, video),
        signature=model.evaluation.signatures.get("bleu"),
        video=video,
        curves=learning_curves(histories),
        grid=_grid(workspace, run),
    )


def _recipes(workspace: Workspace, coverage: Coverage) -> dict[str, Recipe]:
    """Of the features that the settings call for, whether or not any is stored yet."""
    present = workspace.store_names()
    return {
        name: stored_recipe(workspace.stores / each.store)
        if each.store in present and workspace.store(each.store)
        else workspace.recipe(name)
        for name, each in coverage.features.items()
    }


def _attention(
    workspace: Workspace, model: EvaluatedRun, stores: Stores
) -> dict[str, list[Attention]]:
    by_clip: dict[str, list[Attention]] = {each.clip: [] for each in model.sentences}
    if model.run.spec.model != VLM:
        system = System.trained(model.run, choose_device(workspace.config.device))
        found = dict(attention_maps(system, model, stores))
        for each in model.sentences:
            by_clip[each.clip].append(found[each])
    elif mask := model.run.spec.mask:
        for each in masked(model.sentences, mask):
            by_clip[each.clip].append(Attention(each.source.split(), [], {}))
    return by_clip


def _grid(workspace: Workspace, run: Run) -> Grid | None:
    recipe = run.recipes.get("appearance")
    if not (recipe and recipe.grid):
        return None
    if recipe.imported or recipe.code:
        return Grid(recipe.grid, None)
    model = run.description.extractors["appearance"].model
    return Grid(recipe.grid, crop_of(str(local_model(workspace.root, model) or model)))


def _facts(run: Run) -> list[str]:
    spec, outcome = run.spec, run.outcome
    trained = f"{outcome.step:,} steps on {outcome.sentences.trained_on:,} pairs, one seed"
    base = spec.model_settings.get("base")
    facts = [
        trained if outcome.step else "Not trained here",
        base and f"Base: {without_folders(str(base))}",
        frames_seen(run) and f"Frames shown to it: {frames_seen(run)} of each clip",
        spec.limit and f"A trial on only the first {spec.limit:,} clips of train",
        spec.mask and f"Source masked: {spec.mask}",
        *map(_recipe_in_words, run.recipes.values()),
    ]
    return [str(each) for each in facts if each]


def _recipe_in_words(recipe: Recipe) -> str:
    weights = " with random weights" if recipe.weights == "random" else ""
    return f"{recipe.feature.capitalize()}: {without_folders(recipe.model)}{weights}"
