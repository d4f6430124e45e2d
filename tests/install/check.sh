#!/usr/bin/env bash
# Installs the last commit in a fresh environment outside the checkout, and runs the main jobs there.
# Usage: check.sh sdist|wheel|git|no-compiler [PYTHON]
set -euo pipefail
form=$1
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${2:-python3}" -m venv "$scratch/venv"
cd "$scratch"
git clone --quiet "$checkout" source
install() { venv/bin/python -m pip install --quiet --no-compile "$@"; }
package() { install build && venv/bin/python -m build --outdir dist "$1" source; }

backend=native
export NEARKIN_REQUIRE_NATIVE=1
case $form in
  sdist | wheel)
    package "--$form"
    install dist/*
    ;;
  git)
    install "git+file://$checkout"
    ;;
  no-compiler)
    package --sdist
    export CXX=$scratch/no-such-compiler
    if install --no-deps dist/* 2>/dev/null; then
      echo "NEARKIN_REQUIRE_NATIVE let a failed build through" >&2
      exit 1
    fi
    NEARKIN_REQUIRE_NATIVE=0 install dist/*
    backend=numba
    ;;
  *)
    echo "unknown form of install: $form" >&2
    exit 2
    ;;
esac

env -u NEARKIN_BACKEND venv/bin/python "$checkout/tests/install/main_jobs.py" $backend
