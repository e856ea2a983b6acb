import psutil
import pytest

from refprior.channel.memory import usable_memory
from tests.helpers import output_of, python


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": "2000000"}, 2_000_000),
        ("0::/job/step", {"job/memory.max": "3000000", "job/step/memory.max": "max"}, 3_000_000),
        ("5:cpu:/\n4:memory:/docker/a1", {"memory/memory.limit_in_bytes": "4000000"}, 4_000_000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
        (None, {}, None),
    ],
)
def test_a_control_groups_limit_is_the_usable_memory(tmp_path, groups, files, limit):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups}).items() if groups else ():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_memory(tmp_path) == (limit or psutil.virtual_memory().total)


def test_memory_holds_with_several_devices():
    code = """
import jax, numpy as np
from refprior.channel.matrix import matrix_channel
matrix = np.full((1024, 1024), 1 / 1024)
print(jax.device_count(), *(type(matrix_channel(matrix, budget)).__name__ for budget in (1e6, 1e9)))
"""
    output = output_of(python(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4"))
    assert output.split() == ["4", "Streamed", "OnDevice"]
