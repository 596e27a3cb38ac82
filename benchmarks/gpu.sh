#!/usr/bin/env bash
# The GPU tests and benchmarks. They need no network, no Prefect and no real data.
set -euo pipefail
cd "$(dirname "$0")/.."
export HF_HUB_OFFLINE=1 VIDMT_TEST_DEVICE=cuda
python -m pytest -q -m "not downloads" tests/models \
  tests/pipeline/data/test_nvdec.py tests/pipeline/translation/test_replay.py
python -m benchmarks extraction decoding precision training --device cuda --repeats 1 "$@"
