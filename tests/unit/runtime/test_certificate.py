from pathlib import Path
from unittest.mock import patch

import pytest

from raycontroller.runtime.certificate import BadCertificate, Certificate


def test_an_empty_folder_means_no_certificate(tmp_path):
    certificate = Certificate(tmp_path)
    certificate.refresh()
    assert certificate.context is None


def test_a_folder_that_may_not_be_entered_does_not_pass_for_an_empty_one(tmp_path):
    # Root may enter any folder.
    denied = patch.object(Path, "read_bytes", side_effect=PermissionError(13, "Permission denied"))
    with denied, pytest.raises(BadCertificate):
        Certificate(tmp_path).refresh()
