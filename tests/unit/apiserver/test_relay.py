import pytest
from aiohttp.test_utils import make_mocked_request

from raycontroller.apiserver.relay import is_watch

WATCHES = ["rayjobs?watch=true", "rayjobs?watch=True", "rayjobs?watch=1", "watch/rayjobs"]
OTHERS = ["rayjobs", "rayjobs?watch=False", "rayjobs?watch=0", "namespaces/watch/rayjobs"]


@pytest.mark.parametrize("path", WATCHES + OTHERS)
def test_a_watch_is_known_however_it_is_asked_for(path):
    assert is_watch(make_mocked_request("GET", f"/apis/ray.io/v1/{path}")) == (path in WATCHES)
