"""Genomes in cgpax's format, written out gene by gene."""

import numpy as np
import pytest

import gpcompile
from gpcompile.runtime.interpreter import interpret

CGP_CONFIG = "solver: cgp\nn_in_env: 2\nn_in: 4\nn_out: 2\nn_nodes: 3\nuse_input_constants: true\n"
# Values 0 to 3 are i0, i1, 0.1 and 1. Then: 4 = i0 - i1, 5 = 2 * sqrt(4), 6 = 5 * 0.1.
CGP = [0, 4, 5, 1, 0, 2, 1, 11, 2, 6, 3, 1, 2, 1]
# Registers 0 and 1 are inputs, 2 is spare, 3 is the action: r2 = i0 / i1, r3 = -(r3 - r2).
LGP = [0, 1, 0, 3, 1, 2, 3, 1, 1, -1]
LGP_KEYS = {"solver": "lgp", "n_in_env": 2, "n_out": 1, "n_rows": 2, "n_extra_registers": 1}


@pytest.fixture
def read(tmp_path):
    def read(genes=CGP, config=CGP_CONFIG, **options):
        if isinstance(genes, bytes):
            (tmp_path / "genome.npy").write_bytes(genes)
        else:
            np.save(tmp_path / "genome.npy", np.asarray(genes))
        (tmp_path / "config.yaml").write_bytes(config.encode())
        return gpcompile.import_policy(
            tmp_path / "genome.npy", config=tmp_path / "config.yaml", **options
        )

    return read


def test_a_weighted_cgp_genome(read):
    np.testing.assert_allclose(interpret(read(), [1, 5])[0], np.tanh([0.4, 1]), rtol=1e-6)


def test_an_lgp_genome_with_a_wrapped_config_and_no_constants(read):
    keys = LGP_KEYS | {"use_input_constants": "false"}
    config = "".join(f"{key}:\n  desc: null\n  value: {value}\n" for key, value in keys.items())
    actions, _ = interpret(read(LGP, config + "wandb_version: 1"), [[1, 4], [3, 0]])
    np.testing.assert_allclose(actions, np.tanh([[0.25], [1]]), rtol=1e-6)


@pytest.mark.parametrize(
    "config",
    [
        "\ufeff---\n# run 3\n" + CGP_CONFIG.replace("\n", "\r\n\r\n"),
        CGP_CONFIG.upper(),
        CGP_CONFIG.replace("3", "'3'").replace("2", "2.0").replace("true", "yes"),
        CGP_CONFIG.replace("use_input_constants: true", "problem: !!python/name:os.abort ''"),
    ],
)
def test_untidy_configs_give_the_same_policy(read, config):
    assert read(config=config) == read()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": CGP_CONFIG.replace("constants", "constant")}, "mean 'use_input_constants'"),
        ({"config": CGP_CONFIG.replace("cgp", "gp")}, "unknown solver 'gp'"),
        ({"config": CGP_CONFIG.replace("n_out: 2", "n_out: two")}, "line 4: n_out is 'two'"),
        ({"config": CGP_CONFIG.replace("true", "false")}, "line 3: n_in is '4'"),
        ({"config": CGP_CONFIG + "n_out: 3"}, "line 7: n_out is '3', but it is also given as '2'"),
        ({"config": CGP_CONFIG + "recursive: true"}, "keeps state"),
        ({"config": "solver: cgp"}, "the key n_in_env is missing"),
        ({"config": "a: [1"}, "not valid YAML"),
        ({"genes": CGP[:-1]}, "it has 13 genes, but the config describes a cgp genome of 14"),
        ({"genes": [CGP, CGP]}, "one genome is a flat array"),
        ({"genes": [0.5, *CGP[1:]]}, "gene 0 is 0.5"),
        ({"genes": [5, *CGP[1:]]}, "it reads 5, but may read only inputs and earlier nodes"),
        ({"genes": [*CGP[:6], 12, *CGP[7:]]}, "a function gene is 12"),
        ({"genes": [*CGP[:-1], np.nan]}, "its weight is nan"),
        ({"genes": [{"pickled": 1}]}, "not a whole .npy file of numbers"),
        ({"genes": b"0, 4, 5"}, "not a whole .npy file of numbers"),
        ({"task": "hopper"}, "has 2 observations, but hopper has 11"),
    ],
)
def test_mistakes_are_refused(read, options, message):
    with pytest.raises(gpcompile.InputError, match=message):
        read(**options)
