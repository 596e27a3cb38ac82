"""`vidmt score --metric comet` through the real `comet-score`, against COMET's own Python API.

Run it with the Python of COMET's environment: `python comet_check.py PATH/TO/vidmt FOLDER`. The
checkpoint is tiny and random, so this checks the plumbing and says nothing of real scores.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytorch_lightning
import torch
import yaml
from comet.models import RegressionMetric
from transformers import XLMRobertaConfig, XLMRobertaTokenizerFast

LINES = {
    "source": ["A man lifts a bin.", "Two dogs run.", "Look!"],
    "translations": ["一个男人举起箱子。", "", "Schau mal!"],
    "first": ["一个男人举起了垃圾桶。", "两只狗在跑。", "Schau!"],
    "second": ["男人抬起垃圾桶。", "Zwei Hunde rennen.", "Sieh nur!"],
}


def write_checkpoint(folder):
    tokenizer = XLMRobertaTokenizerFast.from_pretrained("FacebookAI/xlm-roberta-base")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    XLMRobertaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes).save_pretrained(
        folder
    )
    torch.manual_seed(0)
    model = RegressionMetric(
        pretrained_model=str(folder), hidden_sizes=[16], load_pretrained_weights=False
    )
    settings, file = dict(model.hparams), folder / "checkpoints/model.ckpt"
    file.parent.mkdir(exist_ok=True)
    content = {"state_dict": model.state_dict(), "hyper_parameters": settings}
    torch.save(content | {"pytorch-lightning_version": pytorch_lightning.__version__}, file)
    (folder / "hparams.yaml").write_text(
        yaml.dump(settings | {"class_identifier": "regression_metric"})
    )
    return model, file


def main(vidmt, folder):
    model, checkpoint = write_checkpoint(folder)
    for name, lines in LINES.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    samples = [
        {"src": source, "mt": written, "ref": reference}
        for source, written, *references in zip(*LINES.values(), strict=True)
        for reference in references
    ]
    expected = 100 * model.half().predict(samples, gpus=0, progress_bar=False).system_score
    source, *files = (folder / name for name in LINES)
    printed = subprocess.check_output(
        [vidmt, "score", *files, "--source", source, "--comet-model", checkpoint, "--json"],
        env=os.environ | {"VIDMT_COMET_SCORE": str(Path(sys.executable).with_name("comet-score"))},
    )
    found = json.loads(printed)["comet"]
    print(f"vidmt {found}, COMET {expected:.2f}")
    assert abs(found - expected) < 0.05  # it computes in float16


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).absolute())
