"""A plan's sentences as the model reads them."""

from vidmt.errors import VidmtError
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.pipeline.translation.train.sampler import BatchSampler
from vidmt.pipeline.translation.translate.system import System
from vidmt.progress import log
from vidmt.storage.run_records import SentenceCounts


class TrainingData:
    def __init__(self, plan: Plan, system: System, quiet: bool = False) -> None:
        config, self.stores, self.language = plan.spec.training, plan.stores, plan.spec.target
        self.dev = system.examples(plan.dev, plan.stores)
        self.dev_sentences = plan.dev

        examples, limit = system.examples(plan.train, plan.stores), config.max_length
        rows = [
            row
            for row, each in enumerate(examples)
            if max(len(each.source), len(each.target)) - 1 <= limit
        ]
        too_long = len(examples) - len(rows)
        left_out = f"{too_long:,} of {len(examples):,} training pairs"
        if not rows:
            raise VidmtError(f"{left_out} are over training.max_length = {limit} tokens")
        if too_long and not quiet:
            log.warning(f"Leaving out {left_out}: over training.max_length = {limit} tokens.")

        self.train = [examples[row] for row in rows]
        self.sentences = [plan.train[row] for row in rows]
        self.sampler = BatchSampler(self.train, [each.clip for each in self.sentences], config)
        with_video = sum(bool(each.clips) for each in self.train)
        self.counts = SentenceCounts(len(rows), too_long, plan.dropped, with_video)
