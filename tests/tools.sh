# shellcheck shell=bash
# Fetches the programs that the tests and CI need, or says what to install. Source it from the repository's root.

tools=$(mkdir -p "${CARGO_TARGET_DIR:-target}/tools" && cd "$_" && pwd)
PATH=$tools/nodejs/bin:$tools/actionlint/bin:$PATH:/usr/sbin:/sbin

test_programs=(
    sshd:openssh-server ssh:openssh-client dropbear:dropbear-bin busybox:busybox-static
    zsh:zsh tcsh:tcsh fish:fish rsync:rsync rg:ripgrep jq:jq /usr/bin/python3:python3
    setsid:util-linux unshare:util-linux setpriv:util-linux mount:mount readelf:binutils xz:xz-utils
    mount.exfat-fuse:exfat-fuse mkfs.exfat:exfatprogs ansible-playbook:ansible-core curl:curl
)

lacking() {
    printf 'error: %s\n' "$@" >&2
    return 1
}

# Takes PROGRAM:PACKAGE pairs.
need_debian() {
    local pair packages=() as_root=()
    for pair; do
        command -v "${pair%:*}" >/dev/null || packages+=("${pair#*:}")
    done
    ((${#packages[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo -n)
    if ! command -v apt-get >/dev/null || ! "${as_root[@]}" true 2>/dev/null; then
        lacking "programs are missing; on Debian or Ubuntu, run as root: apt-get install ${packages[*]}"
        return
    fi
    echo "Installing ${packages[*]}" >&2
    if [[ " ${packages[*]} " == *" openssh-server "* ]]; then
        # The tests start their own servers on loopback. Running them must not open this machine's port 22.
        echo "The system's SSH service stays off until you remove /etc/ssh/sshd_not_to_be_run" >&2
        "${as_root[@]}" sh -c 'mkdir -p /etc/ssh && touch /etc/ssh/sshd_not_to_be_run'
    fi
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    # One unreachable source fails the update, and the install may work all the same.
    "${apt[@]}" update || true
    "${apt[@]}" install --no-install-recommends "${packages[@]}" >/dev/null
}

# Takes conda-forge's package, its name for a person, and any further packages.
from_conda_forge() {
    command -v micromamba >/dev/null || lacking "$2 is missing; put it on PATH, or install micromamba to fetch it" || return
    echo "Fetching $2" >&2
    MAMBA_ROOT_PREFIX=$tools/mamba micromamba create --quiet --yes --prefix "$tools/${1%%[=>]*}" \
        --override-channels --channel conda-forge "$1" "${@:3}" >/dev/null
    hash -r
}

need_node() {
    local recent='const [major, minor] = process.versions.node.split(".").map(Number)
        process.exit(major > 22 || (major === 22 && minor >= 19) ? 0 : 1)'
    node -e "$recent" 2>/dev/null || from_conda_forge 'nodejs>=22.19,<23' 'Node.js 22.19 or later'
}

need_npm_packages() {
    local installed=tests/node/node_modules/.installed-lock.json
    # A link means that several checkouts share one installation, which `npm ci` would empty.
    if [[ -L tests/node/node_modules ]] || cmp -s tests/node/package-lock.json "$installed"; then return; fi
    echo "Installing the npm packages of tests/node" >&2
    # Only Claude Code and OpenCode need their install scripts. The others would compile optional add-ons for minutes.
    (cd tests/node && npm ci --ignore-scripts --no-audit --no-fund && npm rebuild @anthropic-ai/claude-code opencode-ai) >/dev/null
    cp tests/node/package-lock.json "$installed"
}

need_compilers() {
    command -v cargo >/dev/null || lacking "cargo is missing; install Rust 1.95 or later" || return
    need_debian cc:build-essential git:git
}

need_test_tools() {
    need_debian "${test_programs[@]}"
    need_node
    need_npm_packages
}

# Builds version 0.1.0 from the history, and sets `released` to the directory of its executables.
need_released() {
    local sources=${tools%/*}/released
    released=$sources/target/release
    [[ ! -x $released/hookgate-helper ]] || return 0
    mkdir -p "$sources"
    git archive b400ac3cbaa7ea9fcbb1b8ff8d6cf27a1df53e1e | tar -x -C "$sources"
    (cd "$sources" && CARGO_TARGET_DIR=target cargo build --release --locked --package hookgate --bins)
}
