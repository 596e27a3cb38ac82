"""The VATEX translation challenge's submission: a JSON object from sentence id to text."""

import json
import re
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.translation.text.languages import written_without_spaces
from vidmt.pipeline.translation.translate.compatibility import check_languages_match
from vidmt.pipeline.translation.translate.translator import Translator
from vidmt.results import Result
from vidmt.storage.files import write_json


class Submission(Result):
    file: str
    sentences: int


def write_submission(translator: Translator, file: Path, split: str | None) -> Submission:
    inputs = Inputs(translator.workspace)
    sentences = inputs.sentences(split or inputs.default_split)
    for run in translator.runs:
        check_languages_match(run, inputs.config.corpus)
    if file.exists() and not _is_submission(file):
        raise VidmtError(f"{file} exists, and is not a submission; choose another name")
    texts = translator.translate_corpus(sentences)
    if written_without_spaces(inputs.config.corpus.target):
        # The challenge splits at spaces, and its references have one between any two characters.
        texts = [" ".join("".join(text.split())) for text in texts]
    write_json(file, {each.id: text for each, text in zip(sentences, texts, strict=True)}, indent=1)
    return Submission(file=str(file), sentences=len(sentences))


def _is_submission(file: Path) -> bool:
    try:
        content = json.loads(file.read_bytes() or "{}")
    except ValueError:
        return False
    return isinstance(content, dict) and all(re.fullmatch(r".+&\d+", key) for key in content)
