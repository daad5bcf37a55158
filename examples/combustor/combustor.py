"""A combustor as a perfectly stirred reactor, with Cantera and GRI-Mech 3.0. Prints its NO and CO as JSON."""

import json
import sys
from functools import cache

import cantera as ct


@cache
def mechanism():
    return ct.Solution("gri30.yaml", transport_model=None)


def emissions(phi, inlet, pressure, residence, hydrogen):
    gas = mechanism()
    gas.TP = inlet, pressure * 1e5
    gas.set_equivalence_ratio(phi, {"CH4": 1 - hydrogen, "H2": hydrogen}, "O2:1, N2:3.76")
    supply = ct.Reservoir(gas, clone=True)
    gas.equilibrate("HP")  # start alight, to find the burning steady state if there is one
    reactor, exhaust = ct.IdealGasReactor(gas, clone=True), ct.Reservoir(gas, clone=True)
    feed = ct.MassFlowController(supply, reactor, mdot=lambda _: reactor.mass / (residence / 1000))
    ct.PressureController(reactor, exhaust, primary=feed, K=0.01)
    ct.ReactorNet([reactor]).advance(50 * residence / 1000)
    if inlet + 300 > reactor.T:
        raise RuntimeError("the flame blew out")
    no, co = 1e6 * reactor.phase["NO", "CO"].X
    return {"NO": no, "CO": co, "flame temperature": reactor.T}


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as inputs:
        print(json.dumps(emissions(**json.load(inputs))))
