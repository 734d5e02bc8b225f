"""A thread's source as PTX, which NVIDIA's driver assembles for whatever GPU it has."""

import llvmlite.binding as llvm
from llvmlite import ir

from gpcompile.runtime.engines.cuda.driver import BLOCK, ENTRY, OLDEST
from gpcompile.runtime.engines.cuda.source import ARGUMENT_TYPES, VOTE
from gpcompile.runtime.engines.native.emit import BOOL, INT, Value


def to_ptx(source: str) -> str:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("nvptx64-nvidia-cuda")
    machine = target.create_target_machine(cpu="sm_{}{}".format(*OLDEST), opt=2)
    module, launcher = llvm.parse_assembly(source), llvm.parse_assembly(str(_write_launcher()))
    for part in (module, launcher):
        part.triple, part.data_layout = machine.triple, str(machine.target_data)
    module.link_in(launcher)
    for function in map(module.get_function, ("play", VOTE)):
        function.linkage = "internal"
        function.add_function_attribute("alwaysinline")
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0)))
    return str(machine.emit_assembly(module))


def _write_launcher() -> Value:
    """Write what only a GPU has: the entry point, the thread's number and the warp's vote."""
    module = ir.Module()

    def function(name: str, result: Value, args: list[Value]) -> Value:
        return ir.Function(module, ir.FunctionType(result, args), name)

    vote = function(VOTE, BOOL, [BOOL])
    b = ir.IRBuilder(vote.append_basic_block())
    b.ret(b.call(function("llvm.nvvm.vote.any.sync", BOOL, [INT, BOOL]), [INT(-1), *vote.args]))

    entry = function(ENTRY, ir.VoidType(), ARGUMENT_TYPES)
    entry.calling_convention = "ptx_kernel"
    b = ir.IRBuilder(entry.append_basic_block())
    block, thread = (
        b.call(function(f"llvm.nvvm.read.ptx.sreg.{name}.x", INT, []), [])
        for name in ("ctaid", "tid")
    )
    play = function("play", ir.VoidType(), [*ARGUMENT_TYPES, INT])
    b.call(play, [*entry.args, b.add(b.mul(block, INT(BLOCK)), thread)])
    b.ret_void()
    return module
