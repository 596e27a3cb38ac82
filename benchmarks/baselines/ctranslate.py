"""A trained text-only `best` in CTranslate2, whose Transformer can hold the same weights."""

import ctranslate2
import torch
from ctranslate2.specs import TransformerDecoderSpec, TransformerEncoderSpec, TransformerSpec

from vidmt.models.translators.search import NEVER_WRITTEN


def convert(system, folder):
    model = system.model
    sizes = model.config.layers, model.config.heads
    rotary = {"rotary_dim": 0, "rotary_interleave": False}  # 0 stands for the whole head
    encoder, decoder = (
        spec(*sizes, **rotary) for spec in (TransformerEncoderSpec, TransformerDecoderSpec)
    )
    encoder.embeddings[0].weight = _array(model.source_embedding.weight)
    decoder.embeddings.weight = decoder.projection.weight = _array(model.target_embedding.weight)
    decoder.projection.bias = _array(model.output_bias)
    for stack, norm, attentions, feeds in [
        (encoder, model.encoder_norm, model.encoder_self, model.encoder_feed),
        (decoder, model.decoder_norm, model.decoder_self, model.decoder_feed),
    ]:
        _copy_norm(stack, norm)
        for layer, block, feed in zip(stack.layer, attentions, feeds, strict=True):
            _copy_attention(layer.self_attention, block, ["query key value", "output"])
            _copy_norm(layer.ffn, feed.norm)
            layer.ffn.linear_0.weight = _array(feed.expand.weight)
            layer.ffn.linear_1.weight = _array(feed.contract.weight)
    for layer, block in zip(decoder.layer, model.decoder_cross, strict=True):
        _copy_attention(layer.attention, block, ["query", "key value", "output"])

    spec = TransformerSpec(encoder, decoder)
    spec.register_source_vocabulary(system.source.tokens)
    spec.register_target_vocabulary(system.target.tokens)
    spec.validate()
    spec.optimize(quantization="float32")
    folder.mkdir(exist_ok=True)
    spec.save(str(folder))


def _array(*weights):
    return torch.cat(weights).detach().cpu().numpy()


def _copy_norm(spec, norm):
    spec.layer_norm.gamma, spec.layer_norm.beta = _array(norm.weight), _array(norm.bias)


def _copy_attention(spec, block, fused):
    _copy_norm(spec, block.norm)
    for linear, names in zip(spec.linear, fused, strict=True):
        linear.weight = _array(*(getattr(block.attention, name).weight for name in names.split()))


def translator(system, folder, beam, batch_size, workers, threads, steps=None):
    """A function from sentences to their translations, searched as `system` would search.

    With `steps`, the decoder runs exactly so many times for each sentence.
    """
    ours = torch.get_num_threads()
    engine = ctranslate2.Translator(
        str(folder),
        device=system.device.type,
        compute_type="float32",
        inter_threads=workers,
        intra_threads=threads,
    )
    torch.set_num_threads(ours)  # CTranslate2 has just set the OpenMP count that the two share

    def translate(sentences):
        sources = [[system.source.tokens[n] for n in system.source.encode(s)] for s in sentences]
        results = engine.translate_batch(
            sources,
            max_batch_size=batch_size,
            beam_size=beam,
            length_penalty=system.length_penalty,
            min_decoding_length=steps or 1,
            max_decoding_length=steps or 4 * max(map(len, sources)) + 20,
            suppress_sequences=[[system.target.tokens[n]] for n in NEVER_WRITTEN],
        )
        return ["".join(each.hypotheses[0]).strip() for each in results]

    return translate
