"""XMLBIF 0.3, the only interchange format that preserves arbitrary names."""

import math
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape

from workbench.data.readers.documents import format_excerpt, parse_xml
from workbench.errors import FileFormatError
from workbench.model.formats.raw_network import RawNetwork, format_cpt_rows, parse_cpt_numbers
from workbench.progress import track_progress


def read_xmlbif(data: bytes) -> RawNetwork:
    root, network = parse_xml(data), RawNetwork()
    if len(network_elements := list(root.iter("network"))) != 1:
        raise FileFormatError(
            "This XML file is not XMLBIF with one network in it. Choose another.", code="wrong_file_type"
        )
    for variable in network_elements[0].findall("variable"):
        name = network.add_variable(variable.findtext("name", "").strip(), _get_child_texts(variable, "outcome"))
        if variable.get("TYPE", "nature").lower() != "nature":
            raise FileFormatError(
                f"{format_excerpt(name)} is a decision or a utility, and only chance variables can be opened. "
                "Remove it.",
                code="unsupported_node_type",
            )
    for definition in track_progress(network_elements[0].findall("definition"), "Reading the file"):
        name, parents = definition.findtext("for", "").strip(), _get_child_texts(definition, "given")
        shape = network.reserve_cpt(name, parents)
        values = parse_cpt_numbers(name, definition.findtext("table", ""), math.prod(shape))
        network.add_cpt(name, parents, values.reshape(shape))
    return network


def _get_child_texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def write_xmlbif(network: RawNetwork, metadata: str) -> str:
    def format_elements(tag: str, *texts: str) -> list[str]:
        return [f"  <{tag}>{escape(text)}</{tag}>" for text in texts]

    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines += [*format_elements("NAME", "workbench"), *format_elements("PROPERTY", metadata)]
    for name, states in network.states.items():
        lines += ['<VARIABLE TYPE="nature">', *format_elements("NAME", name)]
        lines += [*format_elements("OUTCOME", *states), "</VARIABLE>"]
    for name, table in network.tables.items():
        lines += ["<DEFINITION>", *format_elements("FOR", name), *format_elements("GIVEN", *table.parents)]
        lines += [*format_elements("TABLE", " ".join(format_cpt_rows(table, " "))), "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])
