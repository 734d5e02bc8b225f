"""The largest inputs that are accepted. Anything larger is refused before work starts."""

from gpcompile.compiler.errors import InputError

MAX_OPERATIONS = 50_000  # genes of a genome, or operations in equations
MAX_REVIEWED_OPERATIONS = 2000  # of equations that are explained or tidied, term by term
MAX_OBSERVATIONS = 4096
MAX_ACTIONS = 1024
MAX_PROTOTYPES = 256  # of a prototype policy
MAX_PROTOTYPE_NUMBERS = 12_000  # its prototypes, times its observations and actions together
MAX_PROTOTYPE_VALUE = 1e9  # of any of those numbers, so that no sum of pulls can overflow
MAX_EPISODES = 100_000
MAX_EPISODE_STEPS = 100_000
MAX_SUBSTEPS = 1000  # time steps in one period of a task file
MAX_BODIES = 2000  # of a task file's model
MAX_CHAIN = 500  # bodies from its world to a tip; the time to compile grows with the cube of this
MAX_MODEL_ELEMENTS = 20_000  # in its XML, with each copy that <replicate> or the like makes
MAX_HOLD = 1_000_000  # calls, which a float32 counts exactly
MAX_CELLS = 1000  # of memory
MAX_DEFINITION_DEPTH = 30
MAX_POWER = 16  # in x ** n
MAX_FILE_BYTES = 8_000_000
MAX_CONFIG_BYTES = 100_000
MAX_NESTING = 100  # brackets in YAML, or parts of a dotted key in TOML
MAX_CONTROLLER_BYTES = 64_000_000
MAX_NETWORK_BYTES = 256_000_000
MAX_LOG_CELLS = 4_000_000  # of a log that `evaluate` writes, whose episodes are all in memory
MAX_READ_CELLS = 120_000_000  # an hour at 1 kHz, with 30 columns and a clock
MAX_LOG_BYTES = 25 * MAX_READ_CELLS  # which holds each of those with all the digits of a double
MAX_LOG_COLUMNS = 256
MAX_FLOAT32 = 3.4028235677973362e38  # the largest number that rounds to a finite float32
NO_BOUND = 3.4028235e38  # the bound of an action that has none: the largest float32
UNBOUNDED = 1e30  # a limit past this is a simulator's way to say that there is none


def check_count(what: str, count: int, least: int, most: int) -> None:
    if not least <= count <= most:
        raise InputError(f"the number of {what} must be from {least} to {most:,}, not {count:,}.")


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}.")
