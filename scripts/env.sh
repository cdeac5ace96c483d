# shellcheck shell=sh
# After `make setup`, `. scripts/env.sh` lets this shell find the element, the `rsinfer` command
# and the libraries in .deps/. Bash and zsh can source it from anywhere; other shells do not
# tell a sourced file its name, and must be in the repository's root.

if [ -n "${BASH_VERSION:-}" ]; then
    # shellcheck disable=SC3028
    rsinfer_root=$(dirname "${BASH_SOURCE:-}")/..
elif [ -n "${ZSH_VERSION:-}" ]; then
    rsinfer_root=$(dirname "$0")/..
else
    rsinfer_root=.
fi
rsinfer_root=$(realpath "$rsinfer_root")

if [ ! -d "$rsinfer_root/.deps/onnxruntime" ]; then
    echo "env.sh: $rsinfer_root is not set up. Run 'make setup' in the repository's root, and source this there." >&2
    unset rsinfer_root
    return 1
fi

# shellcheck source=scripts/installed.sh
. "$rsinfer_root/scripts/installed.sh"

# rsinfer_join FIRST SECOND: two search paths as one, unless one already holds the other.
rsinfer_join() {
    case :$1: in *:"$2":*) printf %s "$1" && return ;; esac
    case :$2: in *:"$1":*) printf %s "$2" && return ;; esac
    printf %s "$1${1:+${2:+:}}$2"
}

# Ours go last, behind whatever the user has put on the path.
rsinfer_libraries() {
    if [ -d "$rsinfer_root/.deps/$1" ]; then
        LD_LIBRARY_PATH=$(rsinfer_join "${LD_LIBRARY_PATH:-}" "$rsinfer_root/.deps/$1")
    fi
}

rsinfer_libraries onnxruntime
rsinfer_has_deepstream || rsinfer_libraries deepstream
rsinfer_has_nvrtc || rsinfer_libraries nvrtc
GST_PLUGIN_PATH=$(rsinfer_join "$rsinfer_root/.deps/plugins" "${GST_PLUGIN_PATH:-}")
PATH=$(rsinfer_join "$rsinfer_root/.deps/bin" "$PATH")
export LD_LIBRARY_PATH GST_PLUGIN_PATH PATH

unset rsinfer_root
unset -f rsinfer_join rsinfer_libraries rsinfer_installed rsinfer_has_deepstream rsinfer_has_nvrtc
