#!/usr/bin/env bash
# The GPU tests and benchmarks. They need no network, no Prefect and no real data.
set -euo pipefail
cd "$(dirname "$0")/.."
export HF_HUB_OFFLINE=1 VIDMT_TEST_DEVICE=cuda
python -m pytest -q -m "not downloads" tests/test_extractors.py tests/test_translators.py
python -m benchmarks extraction training search --device cuda --repeats 1 "$@"
