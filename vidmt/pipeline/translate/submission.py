"""The VATEX translation challenge's submission: a JSON object from sentence id to text."""

from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.steps import Steps
from vidmt.pipeline.translate.translator import Translator
from vidmt.storage.files import write_json


def write_submission(translator: Translator, file: Path, split: str | None) -> int:
    steps = Steps(translator.workspace)
    sentences = steps.corpus.sentences.get(split or steps.split)
    if not sentences:
        raise VidmtError(f"the corpus has no '{split}' split")
    with translator.workspace.ledger() as ledger:
        ledger.set_corpus(steps.corpus.clips.values())
    texts = translator.translate(
        [each.source for each in sentences], clips=[each.clip for each in sentences]
    )
    write_json(file, {each.id: text for each, text in zip(sentences, texts, strict=True)}, indent=1)
    return len(sentences)
