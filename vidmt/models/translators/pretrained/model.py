"""A base from transformers, behind vidmt's interface and with an adapter for each stream."""

import inspect
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from vidmt.errors import VidmtError
from vidmt.models import bases
from vidmt.models.translators.base import LogitsProcessor, RunFiles, Tuning
from vidmt.models.translators.configs import PretrainedConfig
from vidmt.models.translators.incremental import IncrementalModel, Memories, Trace
from vidmt.models.translators.inputs import END, Batch, Source
from vidmt.models.translators.linear import linear
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.presets import PRETRAINED
from vidmt.models.translators.pretrained.adapter import VideoAdapter
from vidmt.models.translators.pretrained.conventions import Conventions
from vidmt.models.translators.pretrained.kernels import faster_kernels
from vidmt.models.translators.pretrained.prior import TOKENS, PartialPrior, learn_priors
from vidmt.models.translators.pretrained.rates import relative_rates
from vidmt.models.translators.pretrained.sampled_softmax import Candidates
from vidmt.records import InputSizes

NETWORK = "network."  # how the names of the base's weights begin
NEVER = -1e3  # the logit of padding and of BEGIN; finite, for the sake of label smoothing


@dataclass
class Progress:
    """The decoder's cache, which has a row for each beam of each sentence."""

    cache: Any
    sentences: int
    beams: int


class Pretrained(IncrementalModel):
    readable = ("appearance", "motion", "objects")
    presets = PRETRAINED

    base_ids: Tensor
    prompt: Tensor

    def __init__(
        self, config: PretrainedConfig, sizes: InputSizes, network: Any, conventions: Conventions
    ) -> None:
        super().__init__(config, sizes)
        self.config, self.network, self.conventions = config, network, conventions
        self.register_buffer("base_ids", torch.tensor(conventions.base_ids), persistent=False)
        self.register_buffer("prompt", torch.tensor(conventions.decoder_prompt), persistent=False)
        self.forced_tokens = len(conventions.decoder_prompt) - 1
        self.positions = getattr(network.config, "max_position_embeddings", sys.maxsize)
        takes = inspect.signature(network.get_decoder().forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"  # it was renamed

        head = network.get_output_embeddings()
        if config.freeze_embeddings:
            stacks = network.get_encoder(), network.get_decoder()
            for layer in (head, *(stack.embed_tokens for stack in stacks)):
                layer.requires_grad_(False)
        self.adapters: Any = nn.ModuleDict(
            {
                name: VideoAdapter(name, features, head.in_features, config)
                for name, features in sizes.streams.items()
            }
        )
        self.vocabulary = sizes.target_vocabulary
        self.apply_tuning(Tuning())
        self.targets: list[int] = []
        self.candidates: Candidates | None = None

        # A tied weight is saved once, and under LoRA the frozen ones are left to the base.
        saved = {n for n, weight in network.named_parameters() if weight.requires_grad}
        if not config.lora_rank:
            saved |= {n for n, _ in (*network.named_parameters(), *network.named_buffers())}
        self.unsaved = {NETWORK + name for name in network.state_dict().keys() - saved}
        self.register_state_dict_post_hook(_leave_out_unsaved)
        self.register_load_state_dict_post_hook(_expect_no_unsaved)

    @classmethod
    def pin_config(cls, config: Any, source: str, target: str, root: Path) -> PretrainedConfig:
        from vidmt.models.translators.pretrained.languages import default_base

        base = config.base or default_base(source, target)
        revision = bases.pin(base, config.revision, root)
        return config.model_copy(update={"base": base, "revision": revision})

    @classmethod
    def for_run(cls, config: Any, sizes: InputSizes, files: RunFiles) -> Self:
        # Naming a run should not wait for transformers to be imported.
        from vidmt.models.translators.pretrained.network import add_lora, load_network

        conventions = Conventions.load(files.base)
        weights: bases.Base | dict[str, Tensor]
        if files.weights is None or config.lora_rank:
            weights = bases.locate(config.base, config.revision, files.root)
        else:
            own = (name for name in files.weights if name.startswith(NETWORK))
            weights = {name.removeprefix(NETWORK): files.weights[name] for name in own}
        network = load_network(files.base, weights, config.dropout)
        if config.lora_rank:
            add_lora(network, config.lora_rank)
        try:
            model = cls(config, sizes, network, conventions).eval()
            model._check_against_network()
        except (AttributeError, LookupError, TypeError, ValueError, AssertionError) as error:
            raise VidmtError(
                f"vidmt cannot drive {config.base}, a '{network.config.model_type}' model; it "
                "knows the ways of Marian, NLLB, M2M100, BART, mBART and T5"
            ) from error
        return model.train()

    @torch.no_grad()
    def _check_against_network(self) -> None:
        """Calling its parts one by one would miss anything that it does between them."""
        source, target = torch.tensor([[END + 1, END + 2, END]]), torch.tensor([[END]])
        ours = self.logits(self(Source(source), target))[0, 0, END:]
        theirs = self.network(input_ids=self.base_ids[source], decoder_input_ids=self.prompt[None])
        wanted = theirs.logits[0, -1, self.base_ids[END : END + len(ours)]]
        torch.testing.assert_close(ours, wanted, rtol=1e-3, atol=1e-3)

    def make_embeddings(self, config: Any, sizes: InputSizes) -> None:
        """The base has its own."""

    def expect_targets(self, tokens: list[int]) -> None:
        self.targets = tokens
        if sampled := self.config.sampled_tokens:
            self.candidates = Candidates(tokens, self.vocabulary, sampled, NEVER)

    def learning_rate_scales(self) -> dict[nn.Parameter, float]:
        rates = relative_rates(self.network)
        scales = {self.network.get_parameter(name): rate for name, rate in rates.items()}
        return scales | dict.fromkeys(self.adapters.parameters(), self.config.adapter_rate)

    def encode(self, source: Source) -> Memories:
        self._check_length(source.tokens.shape[1])
        videos = {name: self.adapters[name].encode(video) for name, video in source.videos.items()}
        encoder = self.network.get_encoder()
        words = encoder.embed_tokens(self.base_ids[source.tokens])
        words = words * getattr(encoder, "embed_scale", 1)  # Marian's does not scale itself
        words = self._add_video("embeddings", words, videos)
        with faster_kernels(words):
            text = encoder(inputs_embeds=words, attention_mask=source.mask.long()).last_hidden_state
        text = self._add_video("encoder", text, videos)
        return videos | {"text": Memory(text, text, source.mask)}

    def decode(self, context: Any, tokens: Tensor) -> Tensor:
        return self._decode(context, tokens[:, None], None, keep_cache=False)[0][:, 0]

    def advance(
        self, context: Memories, tokens: Tensor, state: Progress | None, trace: Trace | None = None
    ) -> tuple[Tensor, Progress]:
        return self._decode(context, tokens, state, keep_cache=True, trace=trace)

    def _decode(
        self,
        context: Memories,
        tokens: Tensor,
        state: Progress | None,
        keep_cache: bool,
        trace: Trace | None = None,
    ) -> tuple[Tensor, Progress]:
        sentences, beams, length = tokens.shape
        ids, text = self.base_ids[tokens.flatten(0, 1)], context["text"]
        if state is None:  # the prompt takes the place of BEGIN
            ids = torch.cat([self.prompt.expand(len(ids), -1), ids[:, 1:]], dim=1)
            self._check_length(ids.shape[1])
        # In search the cache has each beam's keys and values, and the text gives only its shape.
        states, mask = (
            each[:, None].expand(-1, beams, *each.shape[1:]).flatten(0, 1)
            for each in (text.values, text.mask.long())
        )
        with faster_kernels(ids):
            result = self.network.get_decoder()(
                input_ids=ids,
                encoder_hidden_states=states,
                encoder_attention_mask=mask,
                use_cache=keep_cache,
                output_attentions=trace is not None,
                **{self._cache_name: state.cache if state else None},
            )
        if trace is not None:
            # The last layer but one is the closest to a word alignment (Garg et al., 2019).
            trace["text"] = [result.cross_attentions[-2:][0].mean(dim=1)[:, -length:]]
        outputs = result.last_hidden_state[:, -length:].reshape(sentences, beams * length, -1)
        outputs = self._add_video("decoder", outputs, context, trace)
        progress = Progress(getattr(result, self._cache_name), sentences, beams)
        return outputs.unflatten(1, (beams, length)), progress

    def attention_maps(self, source: Source, target: Tensor) -> dict[str, Tensor]:
        """A translation that ran to the last position may have more tokens when it is read back."""
        over = max(0, self.forced_tokens + target.shape[1] - self.positions)
        maps = super().attention_maps(source, target[:, : target.shape[1] - over])
        return {name: nn.functional.pad(each, (0, 0, 0, over)) for name, each in maps.items()}

    def reorder_state(self, state: Progress, sentences: Tensor, beams: Tensor) -> Progress:
        rows = (sentences[:, None] * state.beams + beams).flatten()
        state.cache.self_attention_cache.reorder_cache(rows)
        if beams.shape != (state.sentences, state.beams):  # a sentence's beams all hold the same
            state.cache.cross_attention_cache.reorder_cache(rows)
        return Progress(state.cache, *beams.shape)

    def _add_video(
        self, place: str, states: Tensor, context: Memories, trace: Trace | None = None
    ) -> Tensor:
        for name, adapter in self.adapters.items():
            if name in context:
                change, weights = adapter(place, states, context[name])
                states = states.add(change, alpha=self.video_scale)
                if trace is not None:
                    trace[name] = [weights]
        return states

    def _output_layer(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Its inputs, weight and bias."""
        head = self.network.get_output_embeddings()
        if getattr(self.network.config, "scale_decoder_outputs", False):  # the first T5
            outputs = outputs * head.in_features**-0.5
        bias = getattr(self.network, "final_logits_bias", None)
        return outputs, head.weight, head.bias if bias is None else bias[0]

    def training_logits(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self.candidates is None or not self.training:
            return super().training_logits(outputs, labels)
        rows, correction = self.base_ids[self.candidates.draw()], self.candidates.correction
        outputs, weight, bias = self._output_layer(outputs)
        bias = correction if bias is None else correction + bias[rows]
        return linear(outputs, weight.index_select(0, rows), bias), self.candidates.position[labels]

    def logits(self, outputs: Tensor) -> Tensor:
        logits, ids = linear(*self._output_layer(outputs)), self.conventions
        # Into the order of `base_ids`. Cutting and joining costs far less than a gather.
        special = sorted([ids.pad, ids.unknown, ids.end])
        edges = [0, *(edge for token in special for edge in (token, token + 1)), ids.target_size]
        parts = logits.split([end - start for start, end in pairwise(edges)], dim=-1)
        unknown, end = (parts[2 * special.index(token) + 1] for token in (ids.unknown, ids.end))
        never = torch.full_like(end, NEVER)
        return torch.cat([never, unknown, never, end, *parts[::2]], dim=-1)

    def tune(
        self,
        candidates: list[Tuning],
        train: Iterable[Batch],
        dev_bleu: Callable[[Tuning], float],
    ) -> Tuning:
        """Tries the video's scale and then the visual prior. On a tie the simpler is kept."""
        if not (self.adapters and self.targets):  # a run of no steps has seen no targets
            return super().tune(candidates, train, dev_bleu)
        tried: list[tuple[float, Tuning]] = []

        def best_with(further: list[Tuning]) -> Tuning:
            tried.extend((dev_bleu(each), each) for each in further)
            return max(tried, key=lambda pair: pair[0])[1]

        penalty, scales = best_with(candidates).length_penalty, self.config.video_scales
        best = best_with([Tuning(penalty, {"video_scale": scale}) for scale in scales])
        priors = learn_priors(train, self.targets) if self.config.visual_prior else {}
        if priors.keys() >= self.adapters.keys():
            best = best_with([Tuning(penalty, best.choices | {"visual_prior": True}, priors)])
        return best

    def apply_tuning(self, tuning: Tuning) -> None:
        self.video_scale = tuning.choices.get("video_scale", 1.0)
        names = [TOKENS, *self.adapters] if tuning.choices.get("visual_prior") else []
        self.priors = {name: tuning.tensors[name].to(self.prompt.device) for name in names}

    def logits_processors(
        self, source: Source, length_penalty: float | None
    ) -> list[LogitsProcessor]:
        def end_at_last_position(scores: Tensor, prefixes: Tensor, sentences: Tensor) -> Tensor:
            if self.forced_tokens + prefixes.shape[-1] >= self.positions:
                scores[..., END + 1 :] = -math.inf
            return scores

        if not (self.priors and source.videos):
            return [end_at_last_position]
        return [end_at_last_position, PartialPrior(self.priors, source, self.vocabulary)]

    def _check_length(self, tokens: int) -> None:
        if tokens > self.positions:
            raise VidmtError(
                f"a sentence has {tokens:,} tokens, but {self.config.base} takes at most "
                f"{self.positions:,}; split it"
            )


def _leave_out_unsaved(model: Any, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    for name in model.unsaved:
        del state[prefix + name]


def _expect_no_unsaved(model: Any, keys: Any) -> None:
    keys.missing_keys[:] = [name for name in keys.missing_keys if name not in model.unsaved]
