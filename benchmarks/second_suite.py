"""The second suite: simulators and tables that differ in kind from the first.

It was fixed before any method ran on it, and serves only to check. A problem that a change was tuned on
must be replaced.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.problems import F16_RANGES, Function, Problem, grid, published


def by_row(simulate: Any) -> Function:
    return lambda x: np.array([simulate(*row) for row in x])


def with_idle(function: Function, active: list[int]) -> Function:
    return lambda x: function(x[:, active])


def coating(x: np.ndarray) -> np.ndarray:
    """Mean reflectance in visible light of glass under titania and silica, from their thicknesses in nm."""
    wavelength = np.linspace(450, 650, 41)
    admittance = np.full((len(x), len(wavelength)), 1.52 + 0j)
    for index, thickness in zip((2.35, 1.46), x.T, strict=True):
        phase = 2 * np.pi * index * thickness[:, None] / wavelength
        cos, sin = np.cos(phase), np.sin(phase)
        admittance = (admittance * cos + 1j * index * sin) / (cos + 1j * admittance * sin / index)
    return np.mean(np.abs((1 - admittance) / (1 + admittance)) ** 2, axis=1)


@cache
def _gas(mechanism: str) -> Any:
    import cantera

    return cantera.Solution(mechanism)


def ignition(temperature: float, log_bar: float, richness: float, steam: float) -> float:
    """Log10 of the seconds that hydrogen in air takes to warm by 400 K at constant pressure (Cantera)."""
    import cantera

    gas = _gas("h2o2.yaml")
    gas.TP = temperature, 1e5 * 10**log_bar
    gas.set_equivalence_ratio(richness, "H2", "O2:1, N2:3.76", diluent="H2O", fraction={"diluent": steam})
    reactor = cantera.IdealGasConstPressureReactor(gas, clone=False)
    network = cantera.ReactorNet([reactor])
    times, temperatures = [0.0], [temperature]
    while temperatures[-1] < temperature + 400:
        times.append(network.step())
        temperatures.append(reactor.T)
    return float(np.log10(np.interp(temperature + 400, temperatures[-2:], times[-2:])))


def nitric_oxide(richness: float, inlet: float, bar: float, h2: float, o2: float, co2: float) -> float:
    """Equilibrium NO in ppm after an adiabatic flame of methane and hydrogen (Cantera, GRI-Mech 3.0)."""
    gas = _gas("gri30.yaml")
    gas.TP = inlet, 1e5 * bar
    gas.set_equivalence_ratio(richness, {"CH4": 1 - h2, "H2": h2}, {"O2": o2, "CO2": co2, "N2": 1 - o2 - co2})
    gas.equilibrate("HP")
    return 1e6 * float(gas.X[gas.species_index("NO")])


def steam_cycle(x: np.ndarray) -> np.ndarray:
    """Thermal efficiency of a Rankine cycle with one reheat and a penalty for wet steam (CoolProp)."""
    from CoolProp.CoolProp import PropsSI

    def water(wanted: str, *state: Any) -> np.ndarray:
        return PropsSI(wanted, *state, "Water")

    def expand(pressure: np.ndarray, to: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The enthalpies before and after a turbine, which loses 1% for each 1% of mean wetness."""
        before = water("H", "P", pressure, "T", hot)
        ideal = water("H", "P", to, "S", water("S", "P", pressure, "T", hot))
        liquid, vapour = (water("H", "P", to, "Q", np.full(len(x), q)) for q in (0.0, 1.0))
        wetness = np.maximum(0, (vapour - ideal) / (vapour - liquid))
        return before, before - efficiency * (1 - wetness / 2) * (before - ideal)

    boiler, hot, reheat_share, condenser, efficiency = x.T.copy()
    boiled, used = expand(boiler, boiler * reheat_share)
    reheated, spent = expand(boiler * reheat_share, condenser)
    pump = (boiler - condenser) / 1000 / 0.8
    fed = water("H", "P", condenser, "Q", np.zeros(len(x))) + pump
    return (boiled - used + reheated - spent - pump) / (boiled - fed + reheated - used)


def solar(x: np.ndarray) -> np.ndarray:
    """A clear day's kWh from 1 kW of panels, behind an inverter that may clip (pvlib)."""
    from pvlib import clearsky, inverter, irradiance, pvsystem, solarposition, temperature

    latitude, day, tilt, facing, albedo, air, inverter_size = x.T[:, :, None]
    hour = np.radians(np.arange(-179.5, 180))[None, :]
    latitude, declination = np.radians(latitude), solarposition.declination_spencer71(day)
    zenith = solarposition.solar_zenith_analytical(latitude, hour, declination)
    azimuth = solarposition.solar_azimuth_analytical(latitude, hour, declination, zenith)
    zenith, azimuth = np.degrees(zenith), np.degrees(azimuth)
    sky = clearsky.simplified_solis(90 - zenith)
    light = irradiance.get_total_irradiance(
        tilt, facing, zenith, azimuth, sky["dni"], sky["ghi"], sky["dhi"], albedo=albedo
    )["poa_global"]
    direct = pvsystem.pvwatts_dc(light, temperature.faiman(light, air), 1.0, -0.004)
    return 24 * inverter.pvwatts(direct, inverter_size).mean(axis=1)


def epidemic(r0: float, latent: float, sick: float, immune: float, day: float, cut: float) -> float:
    """The highest share infectious in a year of an SEIR epidemic, with contacts cut from a given day."""

    def rates(t: float, state: np.ndarray) -> list[float]:
        s, e, i = state
        new = r0 / sick * (1 - cut * (1 + np.tanh((t - day) / 3)) / 2) * s * i
        return [-new, new - e / latent, e / latent - i / sick]

    start = [1 - immune - 1e-3, 1e-3, 0]
    path = solve_ivp(rates, (0, 365), start, "LSODA", np.arange(0, 365, 0.1), rtol=1e-8, atol=1e-11)
    return float(path.y[2].max())


def reactor(jacket: float, minutes: float, charge: float, cooling: float) -> float:
    """The yield of B from exothermic A -> B -> C in a cooled batch, which can run away."""

    def rates(_: float, state: np.ndarray) -> list[float]:
        a, b, kelvin = state
        first = 0.05 * np.exp(7000 * (1 / 340 - 1 / kelvin)) * a
        second = 0.008 * np.exp(10000 * (1 / 340 - 1 / kelvin)) * b
        return [-first, first - second, charge * (25 * first + 15 * second) - cooling * (kelvin - jacket)]

    return float(solve_ivp(rates, (0, minutes), [1, 0, jacket], "LSODA", rtol=1e-8, atol=1e-10).y[1, -1])


def building(x: np.ndarray) -> np.ndarray:
    """The lowest natural frequency in Hz of an eight-storey shear frame: 8 stiffnesses, 7 floor masses."""
    stiffness, mass = x[:, :8], np.column_stack([x[:, 8:], np.full(len(x), 1e5)])
    drift = (np.eye(8) - np.eye(8, k=-1)) / np.sqrt(mass)[:, None, :]
    squares = np.linalg.eigvalsh(np.einsum("nsi,ns,nsj->nij", drift, stiffness, drift))
    return np.sqrt(squares[:, 0]) / (2 * np.pi)


IDLE = (0.0, 1.0)
IGNITION = [(950, 1400), (0, 1.5), (0.4, 2), (0, 0.2)]
FLAME = [(0.5, 1.5), (300, 800), (1, 30), (0, 0.8), (0.17, 0.25), (0, 0.15)]
STEAM = [(2e6, 18e6), (650, 870), (0.05, 0.6), (4e3, 1e5), (0.75, 0.92)]
SOLAR = [(10, 60), (1, 365), (0, 70), (90, 270), (0.1, 0.6), (-5, 35), (0.55, 1.1)]
EPIDEMIC = [(1.2, 5), (2, 7), IDLE, (3, 10), (0, 0.4), IDLE, (10, 80), (0, 0.8), IDLE]
REACTOR = [(310, 365), IDLE, (10, 120), (0.5, 3), IDLE, (0.1, 0.6)]
F16_FORCE = [F16_RANGES[0], IDLE, F16_RANGES[1], F16_RANGES[2]]

_epidemic = with_idle(by_row(epidemic), [0, 1, 3, 4, 6, 7])
_reactor = with_idle(by_row(reactor), [0, 2, 3, 5])
_f16_force = with_idle(grid("f16_aero", 3, "Cx"), [0, 2, 3])

SECOND = {
    problem.name: problem
    for problem in [
        Problem("coating", 12, 6, 72, coating, [(0, 300), (0, 400)]),
        Problem("ignition", 16, 8, 80, by_row(ignition), IGNITION, slow=True),
        Problem("steam_cycle", 12, 6, 60, steam_cycle, STEAM, noise=0.02, slow=True),
        Problem("nitric_oxide", 20, 10, 100, by_row(nitric_oxide), FLAME, slow=True),
        Problem("solar", 20, 10, 110, solar, SOLAR, slow=True),
        Problem("epidemic", 20, 10, 120, _epidemic, EPIDEMIC, slow=True),
        Problem("reactor", 20, 8, 100, _reactor, REACTOR, noise=0.05, slow=True),
        Problem("f16_force", 16, 8, 80, _f16_force, F16_FORCE, noise=0.03),
        Problem("robot_arm", 20, 10, 100, *published("RobotArm")),
        Problem("building", 30, 10, 110, building, [(5e7, 3e8)] * 8 + [(5e4, 2e5)] * 7),
    ]
}
