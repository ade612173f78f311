"""Networks and front ends as plain data: what is trained, stored, quantised and written out."""

from edgeda.graph.graph import INPUT, Graph, Node, Quant

__all__ = ["INPUT", "Graph", "Node", "Quant"]
