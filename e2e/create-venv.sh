#!/bin/sh
# Create a virtual environment in the given folder, on a Debian or Ubuntu whose Python may be missing or old.
set -eu

venv=$1
python=${PYTHON:-python3}
wanted=$(cat "$(dirname "$0")/../.python-version")

if ! "$python" -c 'import ensurepip' 2>/dev/null; then
    echo "==> Installing python3-venv"
    [ "$(id -u)" = 0 ] && as_root= || as_root=sudo
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ca-certificates python3-venv
    python=/usr/bin/python3
fi

if ! "$python" -c "import sys; sys.exit(sys.version_info < ($(echo "$wanted" | tr . ,)))"; then
    newer=${RAYCONTROLLER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/raycontroller}/python-$wanted
    echo "==> $("$python" --version) is too old; installing $wanted in $newer"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    "$python" -m venv "$scratch"
    "$scratch/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: py-rattler
    "$scratch/bin/python" "$(dirname "$0")/sandbox/conda.py" "$newer" "python=$wanted"
    python=$newer/bin/python
fi

echo "==> Creating $venv with $("$python" --version)"
"$python" -m venv "$venv"
