"""The `TranslationSystem` of a run of any kind. Torch is imported only when one is loaded."""

from vidmt.models.catalogue import VLM
from vidmt.pipeline.translation.translate.interface import TranslationSystem
from vidmt.pipeline.workspace import Workspace
from vidmt.storage.run import Run


def load_system(workspace: Workspace, run: Run, resumable: bool = False) -> TranslationSystem:
    """If `resumable`, a slow system keeps its results in the run's folder as they come."""
    if run.spec.model == VLM:
        from vidmt.pipeline.translation.translate.prompted import PromptedSystem

        return PromptedSystem(workspace, run, resumable)
    from vidmt.models.hardware import choose_device
    from vidmt.pipeline.translation.translate.system import System
    from vidmt.pipeline.translation.translate.trained import TrainedSystem

    return TrainedSystem(System.trained(run, choose_device(workspace.config.device)))
