"""The `grid` setting: a frame's patches, pooled to a few."""

from torch import Tensor, nn

from vidmt.errors import VidmtError
from vidmt.records import Recipe


def as_maps(tokens: Tensor, rows: int, columns: int) -> Tensor:
    """[samples, tokens, width] to [samples, width, rows, columns]. The patches are the last."""
    return tokens[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)


def pool_to_grid(maps: Tensor, recipe: Recipe) -> Tensor:
    """[samples, width, rows, columns] to [samples, grid * grid, width], row by row."""
    assert recipe.grid is not None
    if recipe.grid > min(maps.shape[2:]):
        raise VidmtError(
            f"features.appearance.grid = {recipe.grid}, but {recipe.model} has only "
            f"{maps.shape[2]} x {maps.shape[3]} patches; lower it, or raise `size`"
        )
    return nn.functional.adaptive_avg_pool2d(maps.float(), recipe.grid).flatten(2).mT
