"""An ONNX graph, built one operator at a time."""

from typing import Any

import numpy as np
import onnx

OPSET, IR_VERSION = 17, 8  # old enough for ONNX Runtime 1.14, in any language


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, named: str = "", **attributes: Any) -> str:
        """The name of its result. An input is a name, or else a constant."""
        name = named or f"{operator}_{len(self._nodes)}"
        given = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        self._nodes.append(onnx.helper.make_node(operator, given, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        name = f"constant_{len(self._constants)}"
        self._constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def serialised(
        self, inputs: dict[str, tuple], outputs: dict[str, tuple], notes: dict[str, str]
    ) -> bytes:
        """`inputs` are whole numbers and `outputs` floats, each with its shape."""
        sides = [
            [onnx.helper.make_tensor_value_info(name, kind, shape) for name, shape in side.items()]
            for side, kind in ((inputs, onnx.TensorProto.INT64), (outputs, onnx.TensorProto.FLOAT))
        ]
        model = onnx.helper.make_model(
            onnx.helper.make_graph(self._nodes, "student", sides[0], sides[1], self._constants),
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="emovote",
        )
        onnx.helper.set_model_props(model, notes)
        return bytes(model.SerializeToString())
