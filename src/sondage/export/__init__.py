"""A study's models in a form that needs no Sondage.

`arithmetic` traces each model into a graph of `operations`, and every format is spelt from that graph.
"""

from sondage.export.files import FORMATS, check_target, choose_format, render
from sondage.export.subject import Output, Subject

__all__ = ["FORMATS", "Output", "Subject", "check_target", "choose_format", "render"]
