"""A study's models in a form that needs no Sondage.

`arithmetic` traces each model into a graph of `operations`, and every format is spelt from that graph.
"""

from sondage.export.contents import Contents, Output
from sondage.export.files import FORMATS, check_target, choose_format, render

__all__ = ["FORMATS", "Output", "Contents", "check_target", "choose_format", "render"]
