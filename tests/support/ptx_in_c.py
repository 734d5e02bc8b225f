"""Runs PTX on the processor, by translating each instruction to C.

The stand-in for the driver usually runs a kernel's LLVM source, which skips LLVM's NVPTX target.
A vote is still a thread's own. Registers start as rubbish, so that reading an unset one shows.
"""

import ctypes
import functools
import re
import subprocess
import tempfile

from gpcompile.runtime.engines.cuda.driver import BLOCK

HEAD = """
#include <math.h>
#include <stdint.h>
typedef uint32_t u32, b32; typedef int32_t s32; typedef uint64_t u64, b64; typedef int64_t s64;
typedef float f32; typedef double f64;
typedef union { b32 b32; u32 u32; s32 s32; f32 f32; b64 b64; u64 u64; s64 s64; f64 f64;
                char pred; } R;
#define SATURATED(x) (isnan(x) ? 0 : x >= 0x1p31 ? INT32_MAX : x <= -0x1p31 ? INT32_MIN : (s32)x)
"""
INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}
# In these, {a}, {b} and {c} are the operands, and {f} ends the name of a function of floats.
FORMULAS = {name: f"{{a}} {symbol} {{b}}" for name, symbol in INFIX.items()} | {
    "mov": "{a}",
    "vote": "{a}",
    "neg": "-{a}",
    "rcp": "1 / {a}",
    "abs": "fabs{f}({a})",
    "sqrt": "sqrt{f}({a})",
    "min": "fmin{f}({a}, {b})",
    "max": "fmax{f}({a}, {b})",
    "fma": "fma{f}({a}, {b}, {c})",
    "mad": "{a} * {b} + {c}",
    "copysign": "copysign{f}({b}, {a})",
    "shf": "(((u64){b} << 32 | {a}) << ({c} & 31)) >> 32",
}
TESTS = {
    "eq": "{a} == {b}",
    "ne": "{a} < {b} || {a} > {b}",
    "lt": "{a} < {b}",
    "le": "{a} <= {b}",
    "gt": "{a} > {b}",
    "ge": "{a} >= {b}",
    "nan": "{a} != {a} || {b} != {b}",
    "num": "{a} == {a} && {b} == {b}",
    "equ": "!({a} < {b} || {a} > {b})",
    "neu": "{a} != {b}",
    "ltu": "!({a} >= {b})",
    "leu": "!({a} > {b})",
    "gtu": "!({a} <= {b})",
    "geu": "!({a} < {b})",
}
ROUNDINGS = {"rni": "nearbyint", "rmi": "floor", "rzi": "trunc", "rpi": "ceil"}
SPECIAL = {"%ctaid.x": f"(thread / {BLOCK})", "%tid.x": f"(thread % {BLOCK})"}


def operand(text, kind):
    if text in SPECIAL:
        return SPECIAL[text]
    if text.startswith("%"):
        return f"{text[1:]}.{kind}"
    if text.startswith(("0f", "0d")):
        return f"((R){{.b64 = 0x{text[2:]}ull}}).{kind}"
    return f"({text} != 0)" if kind == "pred" else f"(({kind}){text}ll)"


def place(text, kind):
    register, _, offset = text.strip("[%]").partition("+")
    return f"*({kind} *)({register}.u64 + {offset or 0})"


def statement(instruction, args, targets):
    name, *modifiers = instruction.split(".")
    kind = modifiers[-1] if modifiers else ""

    def arg(k, as_kind=kind):
        return operand(args[k], as_kind)

    match name, *modifiers:
        case ("ret",):
            return "return;"
        case "bra", *_:
            return f"goto {args[0][1:]};"
        case "brx", *_:
            cases = (f"case {k}: goto {x[1:]};" for k, x in enumerate(targets[args[1]]))
            return f"switch ({arg(0, 'u32')}) {{ {' '.join(cases)} default: __builtin_trap(); }}"
        case "ld", "param", *_:
            return f"{arg(0)} = a{args[1].strip('[]').split('_')[-1]};"
        case "ld", *_:
            return f"{arg(0, 's64' if kind == 's32' else kind)} = {place(args[1], kind)};"
        case "st", *_:
            return f"{place(args[0], kind)} = {arg(1)};"
        case "atom", *_, "add", _:
            return f"{arg(0)} = {place(args[1], kind)}; {place(args[1], kind)} += {arg(2)};"
        case "setp", test, _:
            return f"{arg(0, 'pred')} = {TESTS[test].format(a=arg(1), b=arg(2))};"
        case "selp", _:
            return f"{arg(0)} = {arg(3, 'pred')} ? {arg(1)} : {arg(2)};"
        case "not", _:
            return f"{arg(0)} = {'!' if kind == 'pred' else '~'}{arg(1)};"
        case "cvt", "rzi", "s32", "f32" | "f64":
            return f"{arg(0, 's32')} = SATURATED({arg(1)});"
        case "cvt", *_, target, _:
            return f"{arg(0, target)} = {ROUNDINGS.get(modifiers[0], '')}({arg(1)});"
        case "mul" | "mad", "wide", _:
            wide = f"{kind[0]}64"
            addend = arg(3, wide) if name == "mad" else 0
            return f"{arg(0, wide)} = ({wide}){arg(1)} * {arg(2)} + {addend};"
        case "shl" | "shr", _:
            beyond = f"{arg(1)} >> {int(kind[1:]) - 1}" if kind[0] == "s" else 0
            shifted = f"{arg(1)} {'<<' if name == 'shl' else '>>'} {arg(2, 'u32')}"
            return f"{arg(0)} = {arg(2, 'u32')} >= {kind[1:]} ? {beyond} : {shifted};"
    assert not {"hi", "NaN", "r"} & set(modifiers), f"{instruction} is not translated"
    operands = dict(zip("abc", map(arg, range(1, len(args))), strict=False))
    return f"{arg(0)} = {FORMULAS[name].format(f='f' * (kind == 'f32'), **operands)};"


def translate(ptx, widths):
    body = re.sub(r"//.*|\.reg.*|\.pragma.*", "", ptx[ptx.index("{") + 1 : ptx.rindex("}")])
    table = r"(\$\w+): \.branchtargets([^;]*);"
    targets = {name: re.findall(r"\$\w+", labels) for name, labels in re.findall(table, body)}
    lines = []
    for register in sorted(set(re.findall(r"%((?:rd|r|p)\d+)", body))):
        rubbish = "1" if register[0] == "p" else "0x7ff8dead7fc0deadull"
        lines.append(f"static R {register}; {register}.b64 = {rubbish};")
    pattern = r"((?:\$\w+:\s*)*)(?:@(!?)%(\w+)\s+)?([a-z][\w.]*)\s*([^;]*);"
    for labels, sign, guard, instruction, args in re.findall(pattern, re.sub(table, "", body)):
        test = f"if ({sign}{guard}.pred) " if guard else ""
        code = statement(instruction, re.split(r",\s*", args.strip()), targets)
        lines.append(f"{labels.replace('$', '')}{test}{{ {code} }}")
    parameters = "".join(f"u{bits} a{k}, " for k, bits in enumerate(widths))
    return "\n".join([HEAD, f"void play({parameters}u32 thread) {{", *lines, "}"])


@functools.cache
def compile_ptx(ptx):
    """Return a function that takes the kernel's arguments and then a thread's number."""
    widths = re.findall(r"\.param \.[ub](\d+)", ptx)
    flags = "-O0 -w -fwrapv -ffp-contract=off -shared -fPIC -lm"
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-xc", "-", *flags.split(), "-o", f"{folder}/kernel.so"]
        subprocess.run(command, input=translate(ptx, widths), text=True, check=True)
        play = ctypes.CDLL(f"{folder}/kernel.so").play
    play.argtypes = [getattr(ctypes, f"c_uint{bits}") for bits in (*widths, 32)]
    return play
