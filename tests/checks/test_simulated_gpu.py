import re
from importlib.resources import files

import pytest
from cuda_calls import ALLOWED, REFUSED, run

from teachsafe.checks import cuda_rules
from teachsafe.checks.simulated_gpu import DeviceMismatch, SimulatedGpu


@pytest.mark.parametrize("call", REFUSED)
def test_it_refuses_what_cuda_refuses(call):
    run(call, lambda tensor: tensor)
    with pytest.raises(DeviceMismatch), SimulatedGpu() as gpu:
        run(call, gpu.put)


@pytest.mark.parametrize("call", ALLOWED)
def test_it_allows_what_cuda_allows(call):
    with SimulatedGpu() as gpu:
        run(call, gpu.put)
    assert not gpu.lost_track


def test_pytorch_still_compares_the_devices_of_the_calls_that_take_no_cpu_scalar():
    source = files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    entries = source.read_text(encoding="utf-8").split("\n- func: ")
    for name in cuda_rules.JOINS | cuda_rules.CLAMPS | cuda_rules.ONE_DEVICE:
        overload = r"\.Tensor" if name in cuda_rules.CLAMPS else r"(\.(two|Tensor|Tensor_Tensor))?"
        found = [entry for entry in entries if re.match(rf"{name}{overload}\(", entry)]
        assert found and not any("device_check: NoCheck" in entry for entry in found), name
