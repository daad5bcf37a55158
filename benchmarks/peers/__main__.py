"""Run peers, seed by seed, on the problems whose curves are not kept yet."""

import argparse
import traceback
import warnings
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks.curves import Curves, trace, versions
from benchmarks.pools import POOLS
from benchmarks.suites import ALL, add_choices, chosen

# name: its module and its options
PEERS: dict[str, tuple[str, dict]] = {
    "tuned_gp": ("tuned_gp", {}),
    "smt": ("smt_krg", {}),
    "botorch": ("botorch_ipv", {}),
    "botorch_warp": ("botorch_ipv", {"warp": True}),
    "botorch_restarts": ("botorch_ipv", {"restarts": 8}),
    "dgpsi": ("dgpsi_vigf", {}),
}


def run(peer: str, name: str, seed: int) -> None:
    module_name, setup = PEERS[peer]
    module, kept = import_module(f"benchmarks.peers.{module_name}"), Curves(peer)
    steps = getattr(module, "pool_steps" if name in POOLS else "steps", None)
    if steps is None or kept.has(name, seed):
        return
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        curve = trace(steps(ALL[name], seed, **setup))
    kept.add(name, seed, curve, {"setup": module.SETUP, **setup, "versions": versions(*module.PACKAGES)})
    print(f"{peer} {name} seed {seed}: {curve['error'][-1]:.3g} in {curve['seconds'][-1]} s", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("peers", nargs="+", choices=PEERS)
    parser.add_argument("--seeds", type=int, default=5)
    add_choices(parser)
    options = parser.parse_args()
    failed = False
    for seed in range(options.seeds):
        for peer in options.peers:
            for name in chosen(options):
                try:
                    run(peer, name, seed)
                except Exception:  # one peer's crash should not end a night's work
                    print(f"{peer} {name} seed {seed} failed:\n{traceback.format_exc()}", flush=True)
                    failed = True
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
