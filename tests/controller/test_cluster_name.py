"""The cluster's name is part of every alert's identity, so a passing error must not decide it."""

import asyncio
from types import SimpleNamespace

import pytest

from schedaudit.controller.manager import default_cluster_name
from schedaudit.kube.connection import ApiError


def name_if_refused_with(status):
    async def get(path):
        raise ApiError(status, "refused")

    return asyncio.run(default_cluster_name(SimpleNamespace(get=get), "https://server"))


@pytest.mark.parametrize("status", [403, 404])
def test_the_server_names_a_cluster_whose_kube_system_cannot_be_read(status):
    assert name_if_refused_with(status) == "https://server"


@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_error_that_may_pass_names_no_cluster(status):
    with pytest.raises(ApiError):
        name_if_refused_with(status)
