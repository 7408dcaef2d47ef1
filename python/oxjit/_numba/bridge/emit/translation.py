"""The statements of a body, from the instructions that a code generator built."""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir

from oxjit._numba.bridge.emit import layouts, operations
from oxjit._numba.bridge.emit.control_flow import Arm, Block, Structure, successors
from oxjit._numba.bridge.emit.forms import Scope, tuple_of, zero
from oxjit._numba.bridge.emit.layouts import WORD, Untranslatable, dtype_of, is_aggregate, is_pointer, members_of
from oxjit._numba.bridge.failures import failure

#: A stack slot, and the way to one of its members.
_Place = tuple[Any, tuple[int, ...]]


def symbol_address(name: str) -> int | None:
    """Libraries declare their symbols to llvmlite's own LLVM, if they have loaded it."""
    binding = sys.modules.get("llvmlite.binding")
    function: Any = getattr(ctypes.CDLL(None), name, None)
    address: int | None = (binding and binding.address_of_symbol(name)) or ctypes.cast(function, ctypes.c_void_p).value
    return address


def _operands(instruction: Any) -> list[Any]:
    return (
        [value for value, _ in instruction.incomings] if isinstance(instruction, ir.PhiInstr) else instruction.operands
    )


def _with_member(whole: str, typ: Any, path: tuple[int, ...], member: str) -> str:
    if not path:
        return member
    items = [f"{whole}[{at}]" for at in range(len(members_of(typ)))]
    items[path[0]] = _with_member(items[path[0]], members_of(typ)[path[0]], path[1:], member)
    return tuple_of(items)


def _moved(pointer: str, distance: Any) -> str:
    return f"({pointer}[0], {pointer}[1] + {distance})" if distance else pointer


class Translation:
    def __init__(self, function: ir.Function, scope: Scope) -> None:
        self._function, self._scope = function, scope
        instructions = [each for block in function.blocks for each in block.instructions]
        self._names = {id(each): f"v{number}" for number, each in enumerate(instructions)}
        self._users: dict[int, list[Any]] = {id(each): [] for each in instructions}
        for user in instructions:
            for operand in _operands(user):
                self._users.get(id(operand), []).append(user)
        #: The slots whose addresses go nowhere, and so are variables, and the pointers into them.
        self._places: dict[int, _Place] = {}
        for slot in instructions:
            if isinstance(slot, ir.AllocaInstr) and not slot.operands:
                places = dict(self._uses_of_place(slot, (slot, ())))
                self._places |= places if all(places.values()) else {}  # type: ignore[arg-type]
        self._globals: dict[str, str] = {}

    def lines(self, last: Block) -> list[str]:
        entry = self._function.blocks[0]
        return Structure(entry, self).lines(entry, last)

    def _uses_of_place(self, pointer: Any, place: _Place) -> Iterator[tuple[int, _Place | None]]:
        yield id(pointer), place
        for user in self._users[id(pointer)]:
            steps = [getattr(index, "constant", None) for index in getattr(user, "indices", ())]
            if (
                isinstance(user, ir.GEPInstr)
                and steps[0] == 0
                and None not in steps
                and self._is_inside(pointer, steps)
            ):
                yield from self._uses_of_place(user, (place[0], (*place[1], *steps[1:])))  # type: ignore[arg-type]
            elif isinstance(user, ir.StoreInstr) and user.operands[0] is not pointer:
                continue
            elif not (isinstance(user, ir.LoadInstr) and user.type == pointer.type.pointee):
                yield id(user), None

    @staticmethod
    def _is_inside(pointer: Any, steps: list[Any]) -> bool:
        typ = pointer.type.pointee
        for step in steps[1:]:
            if not (is_aggregate(typ) and 0 <= step < len(members_of(typ))):
                return False
            typ = members_of(typ)[step]
        return True

    def _value(self, value: Any) -> str:
        if id(value) in self._names:
            return self._names[id(value)]
        if isinstance(value, ir.GlobalVariable):
            return self._global(value)
        if isinstance(value, ir.Function):
            return f"(None, {self._entry(value)})"
        if type(value) is not ir.Constant:
            raise Untranslatable(f"the operand `{value}`")
        if value.constant is None or value.constant is ir.Undefined:
            return zero(value.type)
        if is_aggregate(value.type):
            members = zip(members_of(value.type), value.constant, strict=True)
            return tuple_of(self._value(each if isinstance(each, ir.Value) else typ(each)) for typ, each in members)
        dtype = dtype_of(value.type)
        if "float" in dtype:
            return f"{dtype}({self._scope.name(float(value.constant))})"
        half = 1 << value.type.width - 1
        return f"{dtype}({(int(value.constant) + half) % (2 * half) - half})"

    def _global(self, variable: Any) -> str:
        """Its memory lasts as long as the body."""
        if variable.name not in self._globals:
            typ, initial = variable.value_type, variable.initializer
            if initial is None and variable.linkage not in ("private", "internal"):
                raise Untranslatable(f"the external variable `{variable.name}`")
            memory = np.zeros(max(layouts.size(typ), 1), np.uint8)
            if initial is not None and initial.constant is not None:
                element = typ.element if isinstance(typ, ir.ArrayType) else typ
                items = initial.constant if isinstance(typ, ir.ArrayType) else [initial]
                numbers = np.array([getattr(item, "constant", item) or 0 for item in items])
                memory[:] = numbers.astype(dtype_of(element).rstrip("_")).view(np.uint8)
            self._globals[variable.name] = f"global_memory({self._scope.name(memory)})"
        return self._globals[variable.name]

    def _entry(self, function: Any) -> str:
        if function.blocks:
            raise Untranslatable(f"a second function, `{function.name}`")
        if not (address := symbol_address(function.name)):
            raise LookupError(f"no library that is loaded has the function `{function.name}`")
        # In an array, because a constant address would make the code differ from one process to the next.
        return f"{self._scope.name(np.array([address]))}[0]"

    def of_block(self, block: Block) -> list[str]:
        lines = []
        for instruction in block.instructions:
            try:
                lines += self._statement(instruction)
            except Untranslatable as error:
                raise Untranslatable(str(error), instruction.origin) from None
            except LookupError as error:
                raise failure(instruction.origin, str(error)) from None
        return lines

    def arms(self, block: Block) -> list[Arm]:
        last = block.terminator
        if isinstance(last, ir.SwitchInstr):
            conditions = [f"{self._value(last.value)} == {self._value(case)}" for case, _ in last.cases]
        else:
            conditions = [self._value(last.operands[0])] if isinstance(last, ir.ConditionalBranch) else []
        targets = successors(block)
        return [(test, self._edge(block, to), to) for test, to in zip([*conditions, ""], targets, strict=False)]

    def _edge(self, source: Block, target: Block) -> list[str]:
        phis = [each for each in target.instructions if isinstance(each, ir.PhiInstr)]
        values = (next(value for value, block in phi.incomings if block is source) for phi in phis)
        return [f"{tuple_of(map(self._value, phis))} = {tuple_of(map(self._value, values))}"] if phis else []

    def counted(self, header: Block, blocks: set[Block]) -> tuple[str, list[str]] | None:
        """The heading and the first statements of a loop that `for_range` has marked."""
        if not hasattr(header, "counts"):
            return None
        index, start, stop = header.counts
        if any(user.parent not in blocks for user in self._users[id(index)]):
            return None
        name = self._value(index)
        return f"for i{name} in range({self._value(start)}, {self._value(stop)}):", [
            f"{name} = {dtype_of(index.type)}(i{name})"
        ]

    def _statement(self, instruction: Any) -> list[str]:
        name = self._names[id(instruction)]
        if isinstance(instruction, ir.Unreachable):
            return ["raise AssertionError('emitted code reached an `unreachable`')"]
        if isinstance(instruction, ir.Ret) and not getattr(instruction, "is_ours", False):
            raise LookupError("a code generator cannot return from the function that calls it")
        if isinstance(instruction, (ir.Terminator, ir.PhiInstr, ir.Comment)):
            return []
        if id(instruction) in self._places:
            return [f"{name} = {zero(instruction.allocated_type)}"] if isinstance(instruction, ir.AllocaInstr) else []
        if isinstance(instruction, (ir.StoreInstr, ir.StoreAtomicInstr)):
            return self._store(instruction)
        text = self._expression(instruction)
        is_statement = isinstance(instruction.type, ir.VoidType)
        return [text if is_statement else f"{name} = {text}"]

    def _store(self, instruction: Any) -> list[str]:
        value, pointer = instruction.operands
        if id(pointer) in self._places:
            slot, path = self._places[id(pointer)]
            whole = self._names[id(slot)]
            return [f"{whole} = {_with_member(whole, slot.allocated_type, path, self._value(value))}"]
        if isinstance(instruction, ir.StoreAtomicInstr):
            return [self._atomic("xchg", value.type, pointer, value)]
        return list(self._stores(self._value(pointer), value.type, self._value(value)))

    def _stores(self, pointer: str, typ: Any, value: str, offset: int = 0) -> Iterator[str]:
        if not is_aggregate(typ):
            word = f"address_of({value})" if is_pointer(typ) else f"{dtype_of(typ)}({value})"
            yield f"store({_moved(pointer, offset)}, {word})"
            return
        for at, (member, start) in enumerate(zip(members_of(typ), layouts.offsets(typ), strict=False)):
            yield from self._stores(pointer, member, f"{value}[{at}]", offset + start)

    def _load(self, pointer: str, typ: Any, offset: int = 0) -> str:
        if is_aggregate(typ):
            members = zip(members_of(typ), layouts.offsets(typ), strict=False)
            return tuple_of(self._load(pointer, member, offset + start) for member, start in members)
        if is_pointer(typ):
            return f"raw({self._load(pointer, WORD, offset)})"
        return f"load({_moved(pointer, offset)}, {dtype_of(typ)})"

    def _atomic(self, operation: str, typ: Any, pointer: Any, *operands: Any) -> str:
        if not is_pointer(typ):
            return operations.atomic(operation, typ, self._value(pointer), *map(self._value, operands))
        addresses = (f"address_of({self._value(operand)})" for operand in operands)
        return f"(None, {operations.atomic(operation, WORD, self._value(pointer), *addresses)})"

    def _element_address(self, instruction: Any) -> str:
        typ, terms = ir.ArrayType(instruction.source_etype, 1), []
        for index in instruction.indices:
            if isinstance(typ, ir.ArrayType):
                terms.append(f"int64({self._value(index)}) * {layouts.size(typ.element)}")
                typ = typ.element
            elif is_aggregate(typ):
                terms.append(str(layouts.offsets(typ)[index.constant]))
                typ = typ.elements[index.constant]
            else:
                raise Untranslatable(f"the type {typ}")
        return _moved(self._value(instruction.pointer), " + ".join(terms))

    def _expression(self, instruction: Any) -> str:
        typ, operands = instruction.type, instruction.operands
        match instruction:
            case ir.CallInstr():
                return self._call(instruction)
            case ir.LoadInstr() if id(operands[0]) in self._places:
                slot, path = self._places[id(operands[0])]
                return self._names[id(slot)] + "".join(f"[{step}]" for step in path)
            case ir.LoadAtomicInstr():
                return self._atomic("load", typ, operands[0])
            case ir.AtomicRMW():
                return self._atomic(instruction.operation, typ, *operands)
            case ir.GEPInstr():
                return self._element_address(instruction)
        values = list(map(self._value, operands))
        match instruction:
            case ir.LoadInstr():
                return self._load(values[0], typ)
            case ir.AllocaInstr():
                return f"memory({layouts.size(instruction.allocated_type)} * int64({values[0] if values else 1}))"
            case ir.CmpXchg() if not is_pointer(operands[1].type):
                old = self._atomic("cas", operands[1].type, operands[0], operands[2], operands[1])
                return f"((found := {old}), found == {values[1]})"
            case ir.ExtractValue():
                return values[0] + "".join(f"[{step}]" for step in instruction.indices)
            case ir.InsertValue():
                return _with_member(values[0], typ, tuple(instruction.indices), values[1])
            case ir.SelectInstr() if is_aggregate(typ) or is_pointer(typ):
                return f"{values[1]} if {values[0]} else {values[2]}"
            case ir.SelectInstr():
                return f"{dtype_of(typ)}(select({', '.join(values)}))"
            case ir.ICMPInstr():
                return f"bool_({operations.integer_comparison(instruction.op, operands[0].type, *values)})"
            case ir.FCMPInstr():
                return f"bool_({operations.float_comparison(instruction.op, operands[0].type, *values)})"
            case ir.CastInstr():
                return operations.cast(instruction.opname, values[0], operands[0].type, typ)
        if instruction.opname == "fneg":
            return f"{dtype_of(typ)}(apply('neg', {values[0]}))"
        if type(instruction) is not ir.Instruction:
            raise Untranslatable(f"the instruction `{instruction.opname}`")
        return operations.binary(instruction.opname, typ, *values)

    def _call(self, call: Any) -> str:
        callee, args = call.callee, list(map(self._value, call.args))
        if hasattr(callee, "spell"):
            text: str = callee.spell(*args)
            return text
        if isinstance(callee, ir.Function) and callee.name.startswith("llvm."):
            return operations.llvm_intrinsic(callee.name.split(".")[1], call.type, args)
        if isinstance(callee, ir.InlineAsm) or callee.function_type.var_arg:
            raise Untranslatable("inline assembly, or a call with a variable number of arguments")
        entry = self._entry(callee) if isinstance(callee, ir.Function) else f"address_of({self._value(callee)})"
        words = map(_c_argument, args, (arg.type for arg in call.args))
        dtype = "None" if isinstance(call.type, ir.VoidType) else dtype_of(WORD if is_pointer(call.type) else call.type)
        made = f"call_c({', '.join((entry, dtype.replace('bool_', 'int8'), *words))})"
        return f"(None, {made})" if is_pointer(call.type) else f"{made} & 1 != 0" if dtype == "bool_" else made


def _c_argument(value: str, typ: Any) -> str:
    return f"address_of({value})" if is_pointer(typ) else f"{dtype_of(typ).replace('bool_', 'int64')}({value})"
