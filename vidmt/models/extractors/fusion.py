"""Rewriting a convolutional network for inference.

Each chain of convolution, batch norm, residual sum and ReLU becomes one `FusedConvolution`.
"""

import operator
from typing import Any

from torch import fx, nn

from vidmt.models.extractors import float16
from vidmt.models.extractors.convolution import Convolution, FusedConvolution

# Most of bfloat16's error comes from rounding the weights of a ResNet's stem and first block.
FLOAT32_LAYERS = 5


def _is_batch_norm(module: nn.Module | None) -> bool:
    """Frozen ones too, but not timm's that hide an activation inside."""
    return hasattr(module, "running_var") and not hasattr(module, "act")


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return hasattr(module, "running_var") or super().is_leaf_module(module, name)


def fuse(network: nn.Module, float32_layers: int = FLOAT32_LAYERS) -> nn.Module:
    """All of the network's weights must be in convolutions and batch norms.

    The first `float32_layers` convolutions stay in float32 when the rest run in bfloat16.
    """
    traced = fx.GraphModule(network.eval(), _Tracer().trace(network))
    graph = traced.graph

    def module(node: fx.Node | None) -> nn.Module | None:
        called = node is not None and node.op == "call_module"
        return traced.get_submodule(str(node.target)) if node and called else None

    for node in list(graph.nodes):
        if isinstance(module(node), nn.Identity):
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
        elif isinstance(pool := module(node), nn.MaxPool3d):
            traced.add_submodule(str(node.target), float16.MaxPool3d(pool))
        elif node.target is nn.functional.interpolate:
            node.target = float16.interpolate
    convolutions = [
        (node, layer) for node in graph.nodes if isinstance(layer := module(node), Convolution)
    ]
    for number, (node, convolution) in enumerate(convolutions):
        chain, norm, residual = [node], None, None
        if _is_batch_norm(module(following := _sole_user(chain[-1]))):
            chain.append(following)
            norm = module(following)
        following = _sole_user(chain[-1])
        if following and following.target is operator.add and len(following.all_input_nodes) == 2:
            (residual,) = set(following.all_input_nodes) - {chain[-1]}
            chain.append(following)
        if relu := isinstance(module(following := _sole_user(chain[-1])), nn.ReLU):
            chain.append(following)
        traced.add_submodule(
            f"fused_{number}", FusedConvolution(convolution, norm, relu, number < float32_layers)
        )
        with graph.inserting_after(chain[-1]):
            fused = graph.call_module(f"fused_{number}", (node.args[0], residual))
        chain[-1].replace_all_uses_with(fused)
        for link in reversed(chain):
            graph.erase_node(link)
    _simplify_residuals(traced)
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced


def is_fusable(network: nn.Module) -> bool:
    return all(
        isinstance(layer, Convolution) or _is_batch_norm(layer)
        for layer in network.modules()
        if [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]
    )


def _sole_user(node: fx.Node) -> Any:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _simplify_residuals(traced: fx.GraphModule) -> None:
    order = {node: place for place, node in enumerate(traced.graph.nodes)}
    layers: dict[fx.Node, Any] = {
        node: traced.get_submodule(node.target)
        for node in order
        if str(node.target).startswith("fused_")
    }
    for node, layer in layers.items():
        if not isinstance(residual := node.args[1], fx.Node):
            continue
        last_use = max(residual.users, key=order.__getitem__) is node
        ours = residual.op != "placeholder" and residual is not node.args[0]
        node.args = (*node.args, last_use and ours)  # whether the residual may be overwritten
        # On a GPU, a bias without a ReLU costs a pass over the map, so the sum takes both biases.
        branch = layers.get(residual) if ours and _sole_user(residual) else None
        if branch and not branch.relu and branch.bias is not None and layer.bias is not None:
            layer.bias, branch.bias = layer.bias + branch.bias, None
