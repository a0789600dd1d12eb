import errno
import io
import tempfile
import weakref

import pytest
import torch

from msemb import MsembError
from msemb.training.temporary_files import TensorOffloader


def test_offload_returns_equal_tensors_and_frees_the_originals():
    def create_tensors(seed):
        table = torch.rand(5, 3, generator=torch.Generator().manual_seed(seed))
        return {"table": table, "strided": table.T.half(), "empty": table[:0], "scalar": table.argmax()}

    with TensorOffloader() as offloader:
        originals = create_tensors(0)
        reference, first = weakref.ref(originals["table"]), offloader.offload(originals)
        del originals
        assert reference() is None
        first["table"].zero_()  # This changes only a copy, and leaves the file position before its end.
        second = offloader.offload(create_tensors(1))
        for seed, tensors in enumerate([first, second]):
            torch.testing.assert_close(dict(tensors), create_tensors(seed), rtol=0, atol=0)


def test_offload_full_disk_names_the_cache_directory(monkeypatch):
    class FullFile(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: FullFile())
    with pytest.raises(MsembError, match=r"needs 4 MB in .*No space left.*MSEMB_CACHE"), TensorOffloader() as offloader:
        offloader.offload({"table": torch.zeros(1_000_000)})
