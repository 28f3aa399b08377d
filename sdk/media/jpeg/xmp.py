"""Cutting an XMP packet down to the properties of some namespaces."""

from collections.abc import Collection
from xml.dom import XML_NAMESPACE, XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_SYNTAX = ("adobe:ns:meta/", _RDF, XML_NAMESPACE, XMLNS_NAMESPACE)


def only_namespaces(packet: bytes, namespaces: Collection[str]) -> bytes:
    """The very same bytes if the packet holds nothing else, and none if it cannot be parsed."""
    kept = {*_SYNTAX, *namespaces}
    try:
        # Unlike ElementTree, minidom keeps the prefixes, by which some viewers look properties up.
        document = minidom.parseString(packet.rstrip(b"\0"))
        before = document.toxml()
        _prune(document, kept)
        root = document.documentElement
        return packet if document.toxml() == before else root.toxml().encode() if root else b""
    except (ExpatError, ValueError, LookupError, RecursionError):
        return b""


def _prune(parent: minidom.Document | minidom.Element, kept: Collection[str]) -> None:
    for child in list(parent.childNodes):
        if isinstance(child, minidom.Element) and child.namespaceURI in kept:
            for (namespace, name), _ in child.attributes.itemsNS():
                if namespace not in kept:
                    child.removeAttributeNS(namespace, name)
            if (about := child.getAttributeNodeNS(_RDF, "about")) is not None:
                about.value = ""  # it may be the photograph's unique identifier
            _prune(child, kept)
        elif not isinstance(child, minidom.Text | minidom.ProcessingInstruction):
            parent.removeChild(child)  # type: ignore[type-var]
