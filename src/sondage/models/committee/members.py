"""Who stands for the committee. Trying a new idea takes one map and one line here."""

from sondage.models.kernel.maps import Amplitude, Bend, Directions, Hidden, Lengths, Mix, Series, Spot, Warp
from sondage.models.kernel.scales import Kind
from sondage.models.kernel.terms import Gain, Linear, Mapped, Radial, Sum, Term


def bent(*terms: Term) -> Term:
    return Mapped(Bend(), Sum(terms) if terms[1:] else terms[0])


def minor(shape: str, lengths: Lengths) -> Term:
    """A term that starts small, and may vanish."""
    return Radial(shape, (lengths,), variance=(-2, 3), bounds=(-14, 7))


USUAL, SHORT, MIDDLING, LONG = Lengths(), Lengths(-1, 1.2, -1.5), Lengths(0, 1.5, 0), Lengths(1, 1.5, 0)
TILT = Amplitude(peaked=False)

SMOOTH = Radial("gaussian")
ROUGH = Radial("matern32", (Lengths(0, 1, -0.7),), variance=(0.5, 2))
FRONT = Radial("cauchy", (USUAL, Hidden()))
PATCH = Gain(Amplitude(1.0), minor("matern52", SHORT))  # detail in one part of the region
TREND = Linear(MIDDLING)
ADDITIVE = Linear(Series())
PEAK = Gain(Spot(), minor("gaussian", SHORT))
GROUPS = bent(Radial("cauchy", (LONG, Hidden(1.2))), TREND)

MEMBERS: tuple[tuple[Kind, Term], ...] = (
    # Nearly additive effects
    ("plain", Sum((ROUGH, ADDITIVE))),
    ("plain", Sum((SMOOTH, Linear(Series(14, -0.5))))),
    ("plain", bent(Radial("cauchy", (USUAL, Directions(1))), ADDITIVE)),
    ("bounded", bent(SMOOTH, ADDITIVE)),
    # Responses that depend on a few combinations of the factors
    ("plain", bent(Radial("gaussian", (USUAL, Directions(2))))),
    ("bounded", bent(Mapped(Mix(), Radial("cauchy")))),
    ("bounded", GROUPS),
    # Fronts, peaks and plateaus
    ("plain", Sum((Radial("cauchy", (LONG, Hidden(3, 1, curved=True))), TREND))),
    ("plain", Gain(TILT, bent(Radial("cauchy", (USUAL, Hidden(2, 1, curved=True)))))),
    ("plain", Gain(TILT, bent(FRONT))),
    ("plain", Gain(TILT, Mapped(Warp(), Radial("matern52", (USUAL, Hidden()))))),
    ("plain", Gain(Amplitude(), bent(Radial("gaussian", (USUAL, Hidden())), minor("matern32", SHORT)))),
    ("plain", Sum((Gain(Amplitude(1.5), SMOOTH), Gain(Amplitude(1.5), minor("gaussian", SHORT))))),
    ("plain", Sum((Gain(Amplitude(1.0), SMOOTH), PEAK, PEAK))),
    ("shifted", bent(FRONT, PATCH)),
    # Products of powers, with corrections
    ("log", bent(Radial("matern52", (LONG, Directions(3))), TREND)),
    ("log", GROUPS),
    ("log", bent(SMOOTH, minor("gaussian", MIDDLING))),
    ("log", bent(FRONT, PATCH)),
)

# With few runs and much noise, these are right and the others flatter themselves.
HUMBLE: tuple[tuple[Kind, Term], ...] = (
    ("plain", Sum((minor("gaussian", Lengths(0.3, 0.5, 0.3)), TREND))),
    ("plain", Linear(Series(2))),
    ("plain", Linear(Lengths(0, 0.7, 0))),
)


def with_peaks(spots: list[Spot]) -> list[tuple[Kind, Term]]:
    """The members on the plain scale, with a term for each narrow peak known to be real."""
    peaks = [Gain(spot, Radial("gaussian", (SHORT,), variance=(2, 2))) for spot in spots]
    return [(kind, Sum((term, *peaks))) for kind, term in MEMBERS if kind == "plain"]
