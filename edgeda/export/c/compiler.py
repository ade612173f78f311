"""From a graph's nodes to the steps of a C program."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from edgeda.export.c import kernels
from edgeda.export.c.program import Index, Program, Value, dense, flat, grouped, literal, loops, names
from edgeda.graph import Graph, Node

_FORMULAS = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "div": "({} / {})",
    "log": "logf({})",
    "sqrt": "sqrtf({})",
    "tanh": "tanhf({})",
    "sigmoid": "(1.0f / (1.0f + expf(-{})))",
    "clip": "{}",
}


def compile_graph(
    program: Program, graph: Graph, inputs: Mapping[str, Value], stages: Mapping[str, str]
) -> list[Value]:
    """Adds the steps, and returns the outputs. `stages` names the nodes at which a new stage begins."""
    compiler = _Compiler(program, graph, inputs)
    for node in graph.nodes:
        program.stage = stages.get(node.name, program.stage)
        if node.name not in compiler.values:
            compiler.add(node)
    return [compiler.values[name] for name in graph.outputs]


class _Compiler:
    def __init__(self, program: Program, graph: Graph, inputs: Mapping[str, Value]) -> None:
        self.program, self.graph, self.values = program, graph, dict(inputs)
        self.readers = Counter([*graph.outputs, *(name for node in graph.nodes for name in set(node.inputs))])

    def add(self, node: Node) -> None:
        if mean := self._averaged_square(node):
            self.values[mean.inputs[0]] = self.values[mean.name] = self._power(node, mean)
            return
        value = self._operation(node)
        if value.computed and self.readers[node.name] > 1:
            value = self._stored(node.name, value)
        self.values[node.name] = value

    def _stored(self, name: str, value: Value | None = None) -> Value:
        self.values[name] = self.program.stored(value or self.values[name], name, name in self.graph.quant)
        return self.values[name]

    def _often(self, name: str) -> Value:
        """A tensor whose elements will each be read many times."""
        return self._stored(name) if self.values[name].computed else self.values[name]

    def _operation(self, node: Node) -> Value:
        int8, attrs = node.name in self.graph.quant, node.attrs
        if node.op == "conv" and int8 and attrs["groups"] == 1:
            return self._dense_conv(node)
        if node.op in _FORMULAS:
            return self._int8_add(node) if int8 else self._formula(node)
        x = self.values[node.inputs[0]]
        match node.op:
            case "conv" | "max_pool" | "avg_pool":
                return self._sliding(node)
            case "mean" | "amax":
                return self._reduction(node)
            case "linear":
                return self._linear(node)
            case "concat":
                return self._concat(node)
            case "softmax":
                return self._softmax(node)
            case "reshape":
                return _reshaped(x, node.shape, int8)
            case "transpose":
                return _view(x, node, lambda i: [i[attrs["order"].index(k + 1) - 1] for k in range(len(i))])
            case "slice":
                axis, start = attrs["axis"] - 1, attrs["start"]
                return _view(
                    x, node, lambda i: [f"{v} + {start}" if k == axis and start else v for k, v in enumerate(i)]
                )
            case "pad":
                return self.program.stored(_padded(self._often(node.inputs[0]), node), node.name)
            case "quantize":
                quant = self.graph.quant[node.name]
                call = f"quantise({{}}, {literal(float(quant.scale))}, {quant.zero})"
                return self.program.stored(Value(node.shape, lambda i: call.format(x.at(i)), x.reads), node.name, int8)
        assert node.op == "dequantize", node.op
        quant = self.graph.quant[node.inputs[0]]
        formula = f"({literal(float(quant.scale))} * (float)({{}} - ({quant.zero})))"
        return Value(node.shape, lambda i: formula.format(x.at(i)), x.reads, computed=True)

    def _formula(self, node: Node) -> Value:
        operands = [self._operand(name, node) for name in node.inputs]
        formula = _FORMULAS[node.op]
        if node.op == "mul" and len(set(node.inputs)) == 1:
            formula, operands = "square({})", operands[:1]
        for function, bound in (("at_least", node.attrs.get("low")), ("at_most", node.attrs.get("high"))):
            formula = formula if bound is None else f"{function}({formula}, {literal(bound)})"

        def at(index: Index) -> str:
            return formula.format(*(x.at(_broadcast(index, x.shape)) for x in operands))

        return Value(node.shape, at, frozenset().union(*(x.reads for x in operands)), computed=True)

    def _operand(self, name: str, node: Node) -> Value:
        if name not in self.values:
            return self.program.constant(self.graph.constants[name])
        return self.values[name] if self.values[name].shape == node.shape else self._often(name)

    def _int8_add(self, node: Node) -> Value:
        """Both sides go to a common scale with 20 bits to spare, as in LiteRT."""
        (a, b), quants = (self.values[name] for name in node.inputs), [self.graph.quant[name] for name in node.inputs]
        common = 2 * max(float(quant.scale) for quant in quants)
        sides = [
            "rescale(({{}} - ({})) * 1048576, {}, {})".format(
                quant.zero, *kernels.fixed_point(float(quant.scale) / common)
            )
            for quant in quants
        ]
        multiplier, exponent = kernels.fixed_point(common / 2**20 / float(self.graph.quant[node.name].scale))
        formula = (
            f"narrow(rescale({' + '.join(sides)}, {multiplier}, {exponent}), {kernels.output_range(self.graph, node)})"
        )
        return self.program.stored(
            Value(node.shape, lambda i: formula.format(a.at(i), b.at(i)), a.reads | b.reads), node.name, True
        )

    def _accumulated(self, node: Node, x: Value, start: str, inner: list[str], result: str) -> Value:
        """For each element `i…` of the output: declare an accumulator, run `inner`, and store `result`."""
        step, out = self.program.step(node.name, [x]), self.program.buffer(node.shape, node.name in self.graph.quant)
        index = names("i", len(node.shape))
        step.body = loops(index, node.shape, [start, *inner, f"{out.at(index)} = {result};"])
        return out

    def _reduction(self, node: Node) -> Value:
        x, axes = self.values[node.inputs[0]], [axis - 1 for axis in node.attrs["axes"]]
        element = x.at([f"j{k}" if k in axes else f"i{k}" for k in range(len(x.shape))])
        lengths = [x.shape[k] for k in axes]
        if node.op == "mean":
            start, update, result = "0.0f", f"a += {element};", f"a / {literal(math.prod(lengths))}"
        else:
            start, update, result = "-HUGE_VALF", f"a = at_least(a, {element});", "a"
        return self._accumulated(
            node, x, f"float a = {start};", loops([f"j{k}" for k in axes], lengths, [update]), result
        )

    def _linear(self, node: Node) -> Value:
        x, (*outer, unit) = self._often(node.inputs[0]), names("i", len(node.shape))
        weight, *bias = (self.program.constant(self.graph.constants[name]) for name in node.inputs[1:])
        inner = loops(["j"], x.shape[-1:], [f"a = multiply_add({x.at([*outer, 'j'])}, {weight.at([unit, 'j'])}, a);"])
        return self._accumulated(node, x, f"float a = {bias[0].at([unit]) if bias else '0.0f'};", inner, "a")

    def _sliding(self, node: Node) -> Value:
        """Pooling, and the convolutions that have too few multiplications to need a kernel."""
        x, attrs, quant = self._often(node.inputs[0]), node.attrs, self.graph.quant.get(node.inputs[0])
        weights = self.graph.constants[node.inputs[1]] if node.op == "conv" else None
        extent = weights.shape[1:] if weights is not None else (1, *attrs["kernel"])
        taps, at, inside = names("j", len(extent)), [], []
        for k, (before, after) in enumerate(attrs["padding"], 1):
            gap = attrs["dilation"][k - 1] if weights is not None else 1
            at.append(
                f"i{k} * {attrs['stride'][k - 1]} + j{k}" + f" * {gap}" * (gap > 1) + f" - {before}" * (before > 0)
            )
            inside += [f"(unsigned)({at[-1]}) < {x.shape[k]}u"] * (before + after > 0)
        per_input = node.shape[0] // x.shape[0]
        element = x.at(["j0" if attrs.get("groups") == 1 else "i0" if per_input == 1 else f"i0 / {per_input}", *at])
        if node.op == "max_pool":
            start = "int8_t a = -128;" if quant else "float a = -HUGE_VALF;"
            update, result = f"if ({element} > a) a = {element};", "a"
        elif weights is None:
            start, update, result = "float a = 0.0f;", f"a += {element};", f"a / {literal(math.prod(extent))}"
        elif quant:
            weight = dense(self.program.table(weights), weights.shape).at(["i0", *taps])
            scales = dense(self.program.table(kernels.conv_scales(self.graph, node, not inside)), (3, len(weights)))
            bias, multiplier, exponent = (scales.at([str(row), "i0"]) for row in range(3))
            start = f"int32_t a = {bias};"
            update = f"a += {f'({element} - ({quant.zero}))' if inside else element} * {weight};"
            result = f"narrow(rescale(a, {multiplier}, {exponent}), {kernels.output_range(self.graph, node)})"
        else:
            weight_value, *biases = (self.program.constant(self.graph.constants[name]) for name in node.inputs[1:])
            start = f"float a = {biases[0].at(['i0']) if biases else '0.0f'};"
            update, result = f"a = multiply_add({element}, {weight_value.at(['i0', *taps])}, a);", "a"
        update = f"if ({' && '.join(inside)}) {{ {update} }}" if inside else update
        return self._accumulated(node, x, start, loops(taps, extent, [update]), result)

    def _concat(self, node: Node) -> Value:
        parts, axis = [self.values[name] for name in node.inputs], node.attrs["axis"] - 1
        step, out = self.program.step(node.name, parts), self.program.buffer(node.shape)
        index, start = names("i", len(node.shape)), 0
        for part in parts:
            moved = [f"{i} + {start}" if k == axis else i for k, i in enumerate(index)]
            step.body += loops(index, part.shape, [f"{out.at(moved)} = {part.at(index)};"])
            start += part.shape[axis]
        return out

    def _softmax(self, node: Node) -> Value:
        x, count = self._stored(node.inputs[0]), node.shape[-1]
        step, out = self.program.step(node.name, [x]), self.program.buffer(node.shape)
        call = f"softmax({x.pointer} + i * {count}, {out.pointer} + i * {count}, {count});"
        step.body = loops(["i"], [math.prod(node.shape[:-1])], [call])
        return out

    def _averaged_square(self, node: Node) -> Node | None:
        """The mean, if `node` filters each row of one plane and nothing but its square's mean over rows is used."""
        if node.op != "conv" or len(node.inputs) != 2 or len(node.shape) != 3 or np.any(node.attrs["padding"]):
            return None
        if self.graph.constants[node.inputs[1]].shape[1:3] != (1, 1) or node.attrs["stride"][0] != 1:
            return None
        square = next((n for n in self.graph.nodes if n.op == "mul" and n.inputs == (node.name, node.name)), None)
        if square is None or self.readers[node.name] > 1 or self.readers[square.name] > 1:
            return None
        means = (
            n for n in self.graph.nodes if n.op == "mean" and n.inputs == (square.name,) and n.attrs["axes"] == [2]
        )
        return next(means, None)

    def _power(self, conv: Node, mean: Node) -> Value:
        x, weights = self._stored(conv.inputs[0]), self.graph.constants[conv.inputs[1]][:, 0, 0]
        step, out = self.program.step(mean.name, [x]), self.program.buffer(mean.shape)
        assert x.pointer and out.pointer
        table, (_, rows, length) = self.program.table(np.ascontiguousarray(weights.T)), x.shape
        step.kernel = kernels.Power(
            x.pointer,
            out.pointer,
            table,
            rows,
            length,
            len(weights),
            weights.shape[1],
            conv.attrs["stride"][1],
            conv.shape[2],
        )
        return out

    def _dense_conv(self, node: Node) -> Value:
        x, weights = self._stored(node.inputs[0]), self.graph.constants[node.inputs[1]]
        flatten = weights.ndim == 3
        weights = (weights[:, :, None] if flatten else weights).transpose(0, 2, 3, 1)
        padding, stride, dilation = (
            [fill] * flatten + node.attrs[key] for key, fill in (("padding", [0, 0]), ("stride", 1), ("dilation", 1))
        )
        (height, width), (out_height, out_width) = ((1,) * flatten + shape[1:] for shape in (x.shape, node.shape))
        filters, tall, wide, channels = weights.shape
        padded_height, padded_width = height + sum(padding[0]), width + sum(padding[1])
        across = range(wide) if dilation[1] > 1 else range(1)
        runs = [(i * dilation[0] * padded_width + j * dilation[1]) * channels for i in range(tall) for j in across]
        weights = weights.reshape(filters, len(runs), -1)
        weights = np.pad(weights, [(0, 0), (0, 0), (0, -weights.shape[2] % kernels.CHUNK)])
        positions, scales = kernels.best_positions(out_height * out_width), kernels.conv_scales(self.graph, node, True)
        step, program = self.program.step(node.name, [x]), self.program
        padded = program.buffer((padded_height, padded_width, channels), True) if np.any(padding) else x
        columns, out = program.buffer((2 * positions, weights[0].size), True), program.buffer(node.shape, True)
        assert x.pointer and padded.pointer and columns.pointer and out.pointer
        step.kernel = kernels.DenseConv(
            x=x.pointer,
            padded=padded.pointer,
            columns=columns.pointer,
            out=out.pointer,
            weights=program.table(weights),
            scales=program.table(scales),
            shrinks=bool(scales[2].max() < 0),
            channels=channels,
            height=height,
            width=width,
            padding=padding,
            zero=self.graph.quant[node.inputs[0]].zero,
            stride=stride,
            out_height=out_height,
            out_width=out_width,
            filters=filters,
            runs=runs,
            run=weights.shape[2],
            positions=positions,
            rescale=kernels.output_range(self.graph, node),
        )
        return out


def _broadcast(index: Index, shape: tuple[int, ...]) -> Index:
    padded = ["0"] * (len(shape) - len(index)) + list(index)
    return ["0" if length == 1 else i for i, length in zip(padded[len(padded) - len(shape) :], shape, strict=True)]


def _view(x: Value, node: Node, mapping: Callable[[Index], Index]) -> Value:
    return replace(x, shape=node.shape, at=lambda index: x.at(mapping(index)), pointer=None)


def _reshaped(x: Value, shape: tuple[int, ...], int8: bool) -> Value:
    if x.pointer and (not int8 or x.shape[0] == shape[0]):
        return dense(x.pointer, shape, int8, x.reads)

    def at(index: Index) -> str:
        if [n for n in x.shape if n > 1] == [n for n in shape if n > 1]:
            moving = iter(i for i, length in zip(index, shape, strict=True) if length > 1)
            return x.at([next(moving) if length > 1 else "0" for length in x.shape])
        place = grouped(flat(index, shape))
        return x.at([f"{place} / {math.prod(x.shape[k + 1 :])} % {length}" for k, length in enumerate(x.shape)])

    return replace(x, shape=shape, at=at, pointer=None)


def _padded(x: Value, node: Node) -> Value:
    def at(index: Index) -> str:
        moved, inside = list(index), []
        for k, (before, after) in enumerate(node.attrs["padding"], 1):
            if before or after:
                moved[k] = f"{index[k]} - {before}"
                inside.append(f"(unsigned)({moved[k]}) < {x.shape[k]}u")
                moved[k] = f"reflect({moved[k]}, {x.shape[k]})" if node.attrs["mode"] == "reflect" else moved[k]
        return (
            x.at(moved)
            if node.attrs["mode"] == "reflect" or not inside
            else f"({' && '.join(inside)} ? {x.at(moved)} : 0.0f)"
        )

    return Value(node.shape, at, x.reads)
