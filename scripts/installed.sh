# shellcheck shell=sh
# rsinfer_installed NAME FOLDER: whether a library that starts with NAME is in the vendor's FOLDER
# or known to the loader. setup.sh and env.sh both ask, so that an installed one always wins.
rsinfer_installed() {
    [ -n "$(find "$2/" -maxdepth 1 -name "$1*" 2>/dev/null)" ] ||
        /sbin/ldconfig -p 2>/dev/null | grep -F "$1" >/dev/null
}

rsinfer_has_deepstream() {
    rsinfer_installed libnvds_meta.so /opt/nvidia/deepstream/deepstream/lib
}

rsinfer_has_nvrtc() {
    rsinfer_installed libnvrtc.so /usr/local/cuda/lib64
}
