solver: cgp
n_in_env: 4
n_out: 1
n_nodes: 3
use_input_constants: true
