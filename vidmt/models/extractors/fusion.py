"""Rewriting a convolutional network for inference.

Each chain of convolution, batch norm, residual sum and ReLU becomes one call. On a CPU that call
is the fused oneDNN kernel that `torch.compile` would choose, with no compiler and no wait.
"""

import operator
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

Convolution = nn.Conv2d | nn.Conv3d

# Most of bfloat16's error comes from rounding the weights of a ResNet's stem and first block.
EXACT_LAYERS = 5


class FusedConvolution(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, convolution: Convolution, norm: Any, relu: bool, dtype: torch.dtype) -> None:
        super().__init__()
        weight, bias = convolution.weight, convolution.bias
        if norm is not None:
            statistics = (norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5))
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, norm.weight, norm.bias)
        self.layout = torch.channels_last if weight.dim() == 4 else torch.channels_last_3d
        self.register_buffer("weight", weight.detach().to(dtype, memory_format=self.layout))
        self.register_buffer(
            "bias", (torch.zeros(len(weight)) if bias is None else bias.detach()).to(dtype)
        )
        self.relu, self.groups = relu, convolution.groups
        self.padding, self.stride, self.dilation = (
            [int(size) for size in sizes]
            for sizes in (convolution.padding, convolution.stride, convolution.dilation)
        )
        self._packed: Tensor | None = None

    def forward(
        self, inputs: Tensor, residual: Tensor | None = None, spent: bool = False
    ) -> Tensor:
        """A `spent` residual is needed by nothing else, and may be overwritten."""
        inputs = inputs.to(self.weight.dtype).contiguous(memory_format=self.layout)
        if inputs.device.type == "cpu" and torch.backends.mkldnn.is_available():
            return self._with_onednn(inputs, residual, spent)
        return self.plainly(inputs, residual)

    def plainly(self, inputs: Tensor, residual: Tensor | None) -> Tensor:
        convolve = torch.conv2d if inputs.dim() == 4 else torch.conv3d
        geometry = (self.stride, self.padding, self.dilation, self.groups)
        outputs = convolve(inputs, self.weight, self.bias, *geometry)
        if residual is not None:
            outputs += residual
        return outputs.relu_() if self.relu else outputs

    def _with_onednn(self, inputs: Tensor, residual: Tensor | None, spent: bool) -> Tensor:
        kernels, geometry = (
            torch.ops.mkldnn,
            (self.padding, self.stride, self.dilation, self.groups),
        )
        if self._packed is None:
            self._packed = kernels._reorder_convolution_weight(self.weight, *geometry, inputs.shape)
        rest: tuple[Any, ...] = (self._packed, self.bias, *geometry)
        if residual is None:
            return kernels._convolution_pointwise(
                inputs, *rest, "relu" if self.relu else "none", [], ""
            )
        rest += ("add", 1.0, "relu" if self.relu else None, [], "")
        residual = residual.to(inputs.dtype).contiguous(memory_format=self.layout)
        if spent:
            return kernels._convolution_pointwise_.binary(residual, inputs, *rest)
        return kernels._convolution_pointwise.binary(inputs, residual, *rest)


def _is_batch_norm(module: nn.Module | None) -> bool:
    """Frozen ones too, but not timm's that hide an activation inside."""
    return hasattr(module, "running_var") and not hasattr(module, "act")


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return hasattr(module, "running_var") or super().is_leaf_module(module, name)


def fuse(network: nn.Module, dtype: torch.dtype, exact_layers: int = EXACT_LAYERS) -> nn.Module:
    """All of the network's weights must be in convolutions and batch norms."""
    traced = fx.GraphModule(network.eval(), _Tracer().trace(network))
    graph = traced.graph

    def module(node: fx.Node | None) -> nn.Module | None:
        called = node is not None and node.op == "call_module"
        return traced.get_submodule(str(node.target)) if node and called else None

    for node in list(graph.nodes):
        if isinstance(module(node), nn.Identity):
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)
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
        precision = torch.float32 if number < exact_layers else dtype
        traced.add_submodule(
            f"fused_{number}", FusedConvolution(convolution, norm, relu, precision)
        )
        with graph.inserting_after(chain[-1]):
            fused = graph.call_module(f"fused_{number}", (node.args[0], residual))
        chain[-1].replace_all_uses_with(fused)
        for link in reversed(chain):
            graph.erase_node(link)
    _mark_spent_residuals(traced)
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


def _mark_spent_residuals(traced: fx.GraphModule) -> None:
    order = {node: place for place, node in enumerate(traced.graph.nodes)}
    for node in order:
        if str(node.target).startswith("fused_") and (residual := node.args[1]) is not None:
            last_use = max(residual.users, key=order.__getitem__) is node
            ours = residual.op != "placeholder" and residual is not node.args[0]
            node.args = (*node.args, last_use and ours)
