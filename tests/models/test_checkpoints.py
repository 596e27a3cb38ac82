import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch

from vidmt.errors import VidmtError
from vidmt.models.extractors.checkpoints import require_plain_data


class Touch:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_weights_that_would_run_code_are_refused_and_plain_arrays_are_not(tmp_path, protocol):
    arrays = {"model": OrderedDict(weight=np.ones((2, 3), "f4")), "__author__": "a model zoo"}
    (tmp_path / "plain.pkl").write_bytes(pickle.dumps(arrays, protocol))
    require_plain_data(tmp_path / "plain.pkl")
    (tmp_path / "code.pkl").write_bytes(pickle.dumps(Touch(tmp_path / "ran"), protocol))
    torch.save(Touch(tmp_path / "ran"), tmp_path / "code.pth")
    for name in ("code.pkl", "code.pth"):
        with pytest.raises(VidmtError, match=f"{name} is not a whole"):
            require_plain_data(tmp_path / name)
    assert not (tmp_path / "ran").exists()
