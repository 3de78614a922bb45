# What build-wheels, packaging and matrix share. They need Linux on x86-64, Python and micromamba.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.." || exit
root=$PWD
work=$root/build/platforms
oldest_python=$(<.python-version)
newest_python=3.15

# Whatever runs here must find nnc where it was installed, and choose its engine unprompted.
unset PYTHONPATH NNC_BACKEND NNC_ISA
export OPENBLAS_NUM_THREADS=1

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "$output"$'\n'"failed: $*"
}

# choose PREFIX [NAME...]: sets `chosen` to the names, or to all that have a function PREFIXname.
choose() {
    local prefix=$1 name all
    shift
    mapfile -t all < <(sed -n "s/^$prefix\([a-z0-9_-]*\)() {.*/\1/p" "$root/.ci/${0##*/}")
    for name; do [[ " ${all[*]} " == *" $name "* ]] || fail "$name is none of: ${all[*]}"; done
    if (($#)); then chosen=("$@"); else chosen=("${all[@]}"); fi
}

# Installs Python packages in an environment of the tools' own, and puts that first on the path.
install_tools() {
    export VIRTUAL_ENV=$work/tools PATH=$work/tools/bin:$PATH
    if [ ! -x "$VIRTUAL_ENV/bin/uv" ]; then
        python3 -m venv "$VIRTUAL_ENV"
        "$VIRTUAL_ENV/bin/pip" install -q uv
    fi
    uv pip install -q build "$@"
}

# conda NAME PLATFORM PACKAGE...: prints the folder that holds these packages of conda-forge.
conda() {
    local prefix=$work/conda/$1
    if [ ! -e "$prefix/complete" ]; then
        command -v micromamba >/dev/null || fail "this needs micromamba"
        quietly micromamba create -y -p "$prefix" -c conda-forge --override-channels --no-pyc \
            --platform "$2" "${@:3}"
        touch "$prefix/complete"
    fi
    echo "$prefix"
}

conda_python() { conda "$1-$2" "$1" "python=$2"; }

# Prints the path of a new sdist.
make_sdist() {
    rm -rf "$work/sdist"
    quietly python -m build --installer uv --sdist -o "$work/sdist"
    echo "$work"/sdist/*.tar.gz
}

# environment NAME PYTHON INSTALL_ARGUMENT...: makes a new one, and sets `python` to its Python.
environment() {
    python=$work/environments/$1/bin/python
    uv venv -q --clear --python "$2" "$work/environments/$1"
    uv pip install -q --python "$python" "${@:3}"
}

# Moves to an empty folder outside the checkout, which goes when the shell ends. Use a subshell.
leave_the_checkout() {
    outside=$(mktemp -d)
    trap 'rm -rf "$outside"' EXIT
    cd "$outside" || exit
}

expect() { [ "$2" = "$3" ] || fail "$1: expected '$2', and found '$3'"; }

# first_example BACKEND: runs the README's first Python and its first script with $python.
first_example() (
    leave_the_checkout
    expect "the engine" "$1" "$("$python" -W ignore -c 'import nnc; print(nnc.info()["backend"])')"
    awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/README.md" >a.py
    quietly "$python" a.py
    quietly "$python" "$root/examples/digits.py"
)

under_2_mb() { (($(stat -c %s "$1") < 2000000)) || fail "$1 is not under 2 MB"; }

# run_parts: runs each chosen function part_NAME, and says how long it took.
run_parts() {
    local name began
    for name in "${chosen[@]}"; do
        began=$SECONDS
        "part_$name"
        echo "$name: passed in $((SECONDS - began)) s"
    done
}

# setting KEY...: prints a list in pyproject.toml, an item a line.
setting() {
    python -c 'import sys, tomllib
value = tomllib.load(open("pyproject.toml", "rb"))
for key in sys.argv[1:]:
    value = value[int(key) if key.isdigit() else key]
print(*value, sep="\n")' "$@"
}
