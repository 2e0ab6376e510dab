"""Time leastwise beside its peers, check that the answers agree, and print the ratios."""

import argparse
import importlib
import os
import platform
import re
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from llvmlite import binding

SECTIONS = (
    "accuracy",
    "peers",
    "ablation",
    "quantiles",
    "methods",
    "shapes",
    "startup",
    "large",
    "cores",
    "busy",
    "export",
    "compatibility",
)
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
_LIBRARIES = (
    "numba numpy duckdb pyarrow scikit-learn scikit-learn-intelex "
    "lightgbm xgboost faiss-cpu pykdtree adelie celer cubist interpret-core pyfixest onnxruntime"
)


def _installed():
    for name in _LIBRARIES.split():
        try:
            yield f"{name} {version(name)}"
        except PackageNotFoundError:
            continue


def _preamble():
    vectors = "AVX-512" if binding.get_host_cpu_features().get("avx512f") else "no AVX-512"
    pinned = os.environ.get("OPENBLAS_CORETYPE")
    blas = (
        f" OpenBLAS was set to its {pinned} kernels, which use AVX2; "
        "peers that rely on it would do better without that."
        if pinned
        else ""
    )
    return (
        "# Benchmarks\n\n"
        'Written by `python -m benchmarks --write`, after `pip install -e ".[peers,test]"` and '
        "`pip install --no-deps adelie`, which declares an older NumPy than it needs. "
        "Name sections to run only those.\n\n"
        f"Hardware: {os.cpu_count()} cores of a shared machine ({binding.get_host_cpu_name()}, {vectors}), "
        f"{platform.system()}, "
        f"Python {platform.python_version()}.{blas} Times vary with its other load, so read the ratios. "
        "Those vary by about a tenth between runs, and some by half between days.\n\n"
        "Targets are the project's own goals. For speed that is three times the fastest peer at the same accuracy, and "
        "less where the peer is close to what the hardware allows. Each miss is marked in bold.\n\n"
        f"Versions: {', '.join(_installed())}.\n"
    )


def _line(cells):
    return f"| {' | '.join(map(str, cells))} |"


def _section(name, only):
    module = importlib.import_module(f"benchmarks.{name}")
    lines, heading = [f"## {module.TITLE}", "", module.METHOD], None
    print(*lines, sep="\n", flush=True)
    for row in module.rows(lambda work: not only or any(part in work for part in only)):
        added = [] if list(row) == heading else ["", _line(row), _line("---" for _ in row)]
        heading = list(row)
        lines += [*added, _line(row.values())]
        print(*added, lines[-1], sep="\n", flush=True)
    return module.TITLE, "\n".join(lines) + "\n" if heading else None


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"any of {', '.join(SECTIONS)}; costs, to refit the cost table; or failures, for those of compatibility",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", action="append", metavar="TEXT", help="only rows whose name has this text")
    choice.add_argument("--write", action="store_true", help=f"replace those sections of docs/{PAGE.name}")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.sections or SECTIONS:
        title, text = _section(name, arguments.only)
        if arguments.write and text:
            old = re.split(r"\n(?=## )", PAGE.read_text(encoding="utf-8"))[1:] if PAGE.exists() else []
            sections = {section.split("\n")[0]: section for section in old} | {f"## {title}": text}
            PAGE.write_text("\n".join([_preamble(), *sections.values()]), encoding="utf-8")


main()
