"""Who sits on the committee. A new idea is one map and one line here."""

from sondage.models.kernel.maps import Amplitude, Bend, Hidden, Lengths, Mix, Warp
from sondage.models.kernel.terms import Additive, Gain, Mapped, Radial, Sum, Term

SMOOTH = Radial("gaussian")
ROUGH = Radial("matern32", (Lengths(-1, 1.2, -1.5),), variance=(-3, 3), bounds=(-14, 7))

PLAIN_SCALE: tuple[Term, ...] = (
    Sum((SMOOTH, ROUGH)),
    Mapped(Bend(), Sum((SMOOTH, ROUGH, Additive()))),
    Gain(Amplitude(), Mapped(Warp(), Sum((Radial("gaussian", (Lengths(), Hidden())), ROUGH, Additive())))),
    Mapped(Bend(), Radial("gaussian", (Lengths(), Hidden(gentle=True)))),
    Mapped(Warp(), Radial("matern52", (Lengths(), Hidden()))),
    Mapped(Mix(), Radial("matern52")),
)
LOG_SCALE: tuple[Term, ...] = (
    Mapped(Bend(), Sum((SMOOTH, Additive()))),
    Mapped(Warp(), Mapped(Mix(), Radial("matern52"))),
)
