"""Compare baobian with its peers, and print Markdown tables."""

import argparse
from pathlib import Path

from benchmarks import ensemble, linear, recurrent, vectors
from benchmarks.datasets import SuiteOptions
from benchmarks.reporting import DATA_HELP, parse_arguments

SUITES = {
    "speed": linear.run_speed_suite,
    "accuracy": linear.run_accuracy_suite,
    "commands": linear.run_commands_suite,
    "tfidf": vectors.run_tfidf_suite,
    "pca": vectors.run_pca_suite,
    "gensim": vectors.run_gensim_suite,
    "doc2vec": vectors.run_doc2vec_suite,
    "tutorial": vectors.run_tutorial_suite,
    "pytorch": recurrent.run_pytorch_suite,
    "forms": recurrent.run_forms_suite,
    "few-rows": recurrent.run_few_rows_suite,
    "ensemble": ensemble.run_ensemble_suite,
}
DEFAULT_SUITES = ["speed", "accuracy", "commands"]


def main() -> None:
    suite_help = "\n".join(f"  {name:10} {run_suite.__doc__}" for name, run_suite in SUITES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"suites:\n{suite_help}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=DEFAULT_SUITES, metavar="SUITE")
    parser.add_argument("--sets", nargs="+", help="datasets to use instead of each suite's defaults")
    parser.add_argument("--runs", type=int, default=5, help="number of runs for each median")
    arguments = parse_arguments(parser)
    options = SuiteOptions(arguments.data, arguments.runs, arguments.sets)
    if not options.select_datasets([]):
        parser.error(f"{arguments.data} contains no directory with a train.csv.gz")
    for name in arguments.suites:
        SUITES[name](options)


if __name__ == "__main__":
    main()
