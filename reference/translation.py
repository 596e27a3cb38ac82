"""Gu et al.'s equations written plainly.

Float32, step by step, every sentence with its own copy of its clip's features. They borrow a
`SpatialHan`'s weights and none of its code.
"""

import torch
from torch import nn
from torch.nn import functional

from vidmt.models.translators.inputs import BEGIN, PAD


def sinusoids(length, width, device):
    position = torch.arange(length, device=device)[:, None]
    angle = position / 10000 ** (torch.arange(0, width, 2, device=device) / width)
    return torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1)


def attention(query, keys, values, mask):
    scores = (keys @ query[..., None])[..., 0] / query.shape[-1] ** 0.5
    return (scores.masked_fill(~mask, -1e9).softmax(dim=-1)[..., None, :] @ values)[..., 0, :]


def bidirectional(encoder, inputs, mask):
    lengths = mask.sum(dim=1).clamp(min=1).cpu()
    packed = nn.utils.rnn.pack_padded_sequence(inputs, lengths, True, enforce_sorted=False)
    for layer in encoder.layers:
        packed, _ = layer(packed)
    return nn.utils.rnn.pad_packed_sequence(packed, True, total_length=inputs.shape[1])[0]


def gru(from_input, cell, hidden):
    input_r, input_z, input_n = from_input.chunk(3, dim=-1)
    hidden_r, hidden_z, hidden_n = cell.recurrent(hidden).chunk(3, dim=-1)
    reset, update = torch.sigmoid(input_r + hidden_r), torch.sigmoid(input_z + hidden_z)
    return (1 - update) * torch.tanh(input_n + reset * hidden_n) + update * hidden


def encode(model, tokens, videos, drop):
    """A function for each stream, from the decoder's state to that stream's context."""

    def sequence(stream, items, mask):
        keys, values = stream.key(items), stream.value(items)
        return lambda hidden: attention(hidden, keys, values, mask)

    def spatial(stream, objects, mask):
        def read(hidden):
            query = stream.object_query(hidden)[:, None]  # (7)
            frames = attention(query, objects, objects, mask)  # (8, 9)
            if stream.middle is not None:
                frames, _ = stream.middle(frames)  # (10)
            return attention(stream.frame_query(hidden), frames, frames, mask.any(dim=-1))  # (12)

        return read

    words = drop(model.source_embedding(tokens) * model.embedding_scale)
    text = drop(bidirectional(model.encoder, words, tokens != PAD))
    readers = [sequence(model.streams["text"], text, tokens != PAD)]
    for name, (values, mask) in videos.items():
        stream = model.streams[name]
        items = stream.features.project((values - stream.features.mean) * stream.features.scale)
        if name == "objects":
            items = items + sinusoids(items.shape[1], items.shape[3], items.device)[:, None]  # (6)
            readers.append(spatial(stream, items, mask))
        else:
            items = bidirectional(stream.encoder, items[:, :, 0], mask[..., 0])
            items = items + sinusoids(*items.shape[1:], items.device)  # (1)
            readers.append(sequence(stream, items, mask[..., 0]))
    return readers


def plain_loss(model, tokens, videos, target, dropout=0.0):
    """`videos` maps a stream to float32 [sentences, frames, boxes, width] and its mask."""

    def drop(inputs):
        return functional.dropout(inputs, dropout)

    readers = encode(model, tokens, videos, drop)
    present = [tokens.new_ones(len(tokens), dtype=torch.bool)]
    present = torch.stack(present + [mask.flatten(1).any(dim=1) for _, mask in videos.values()], 1)
    zeros = torch.zeros(len(tokens), model.stream_query.in_features, device=tokens.device)
    hidden, previous, loss = [zeros] * len(model.cells), torch.full_like(target[:, 0], BEGIN), 0
    for wanted in target.T:
        contexts = torch.stack([read(hidden[-1]) for read in readers], dim=1)
        mixed = attention(model.stream_query(hidden[-1]), contexts, contexts, present)  # (13)
        word = model.word_input(drop(model.target_embedding(previous) * model.embedding_scale))
        hidden[0] = gru(word + model.inputs[0](mixed), model.cells[0], hidden[0])  # (14)
        for depth in range(1, len(hidden)):
            below = model.inputs[depth](hidden[depth - 1])
            hidden[depth] = gru(below, model.cells[depth], hidden[depth])
        output = drop(torch.tanh(model.output(torch.cat([hidden[-1], mixed], dim=-1))))
        logits = output @ model.target_embedding.weight.T + model.output_bias
        loss = loss + functional.cross_entropy(logits, wanted, ignore_index=PAD, reduction="sum")
        previous = wanted
    return loss


def own_copies(source):
    """A batch's video as `plain_loss` takes it."""
    return {
        name: (
            video.values[video.clip_index].float(),
            video.mask[video.clip_index] & (video.clip_index >= 0)[:, None, None],
        )
        for name, video in source.videos.items()
    }
