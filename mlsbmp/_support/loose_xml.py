"""Reading XML as leniently as TinyXML2, the parser of urdfdom and PyBullet.

Faults that cannot change the tree, such as a stray ampersand, are tidied first, and then expat
parses strictly. A recovering parser is not safe here: libxml2's drops the elements after a comment
that ends in "--->", and stops reporting mismatched tags after a hundred harmless errors.
"""

import json
import re
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from mlsbmp.errors import InputError

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
# Markup that is left open runs to the end of the file, which keeps the search linear.
_MARKUP = re.compile(
    r"""
      (?P<cdata> <!\[CDATA\[ .*? (?: \]\]> | \Z ) )
    | (?P<remark> <!-- .*? (?: --> | \Z ) | <\? .*? (?: \?> | \Z ) | <! [^<>]*+ >? )
    | (?P<tag> < (?: [^<>"']++ | "[^"]*+" | '[^']*+' )*+ >? )
    | & | \]\]>
    """,
    re.DOTALL | re.VERBOSE,
)
_QUOTED = re.compile(r""" "[^"]*+" | '[^']*+' """, re.VERBOSE)
_STRAY_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_CONTROLS = re.compile("[\x01-\x08\x0b\x0c\x0e-\x1f]")


def text_of(content: bytes) -> str:
    """Return a file's text, with "\\n" for each line end.

    A byte order mark or valid UTF-8 counts for more than an XML declaration, which is often wrong.
    """
    declared = _DECLARED_ENCODING.match(content[:200])
    for encoding in (json.detect_encoding(content), declared[1].decode() if declared else "ascii"):
        with suppress(LookupError, ValueError):
            text = content.decode(encoding)
            break
    else:
        text = content.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def parse(content: bytes) -> list[Element]:
    """Return the outermost elements. Prefixes stay part of names, and no entity is expanded."""
    text = _MARKUP.sub(_tidied, _CONTROLS.sub(" ", text_of(content).rstrip("\0")))
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        # The wrapper makes room for text before and after the root. The line end sets it apart.
        parser.Parse(f"<whole-file>{text}\n</whole-file>".encode(errors="replace"), True)
    except expat.ExpatError as error:
        reason = f"{expat.ErrorString(error.code)} in line {error.lineno}"
        if error.lineno > text.count("\n") + 1:
            reason = "it is cut short, or a tag is never closed"
        raise InputError(f"is not well-formed XML: {reason}") from error
    return list(builder.close())


def _tidied(found: re.Match[str]) -> str:
    """Return well-formed XML in place of one match of ``_MARKUP``."""
    markup = found[0]
    if found["cdata"]:
        return markup
    if found["tag"]:
        return _QUOTED.sub(_tidied_value, markup)
    if not found["remark"]:
        return " "  # A stray "&" or "]]>" between tags, where only numbers are ever read.
    if markup.startswith("<!ENTITY"):
        raise InputError("its <!DOCTYPE> defines an entity; expand the entities and remove it")
    if markup.startswith("<!--") and not markup.endswith("-->"):
        raise InputError("is not well-formed XML: it is cut short, or a comment is never closed")
    return "\n" * markup.count("\n")


def _tidied_value(found: re.Match[str]) -> str:
    """Escape an attribute's value, and set it apart from the next attribute."""
    return _STRAY_AMPERSAND.sub("&amp;", found[0]).replace("<", "&lt;") + " "
