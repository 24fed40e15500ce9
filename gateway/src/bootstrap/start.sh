#!/bin/sh
# Finds, receives and starts the helper. The controller calls these functions one line at a time.
# All of this is sent as a single line, which a gate skips: hence the semicolons, and comments only on their own lines.
# Names start with hg_ so that no variable of the account's environment changes.

hg_say() { printf '\n@@hookgate-7f3a %s\n' "$*"; };

# The places for a helper, in order of preference.
hg_choose() {
  case $1 in
    home) case $XDG_CACHE_HOME in /*) hg_dir=$XDG_CACHE_HOME;; *) hg_dir=$HOME/.cache;; esac;
      hg_dir=$hg_dir/hookgate/helpers;;
    *) hg_dir=$1/hookgate-${hg_uid:=$(id -u)};;
  esac;
};

# shellcheck disable=SC3067 # Every sh in use has -O.
hg_is_ours() { [ -d "$hg_dir" ] && [ ! -L "$hg_dir" ] && [ -O "$hg_dir" ]; };

hg_is_whole() { [ -f "$1" ] && [ "$(wc -c <"$1")" -eq "$hg_size" ]; };

# The helper hashes itself, which is quicker than sha256sum and also proves that it can run here.
hg_is_intact() {
  hg_is_whole "$1" && [ "$("$1" digest </dev/null 2>/dev/null)" = "$hg_digest" ] &&
    { (umask 077; echo >"$hg_dir/checked-$hg_digest") 2>/dev/null; true; };
};

# A helper that has not been written to since it was hashed only has to show that it runs, and knows the option.
# shellcheck disable=SC3013 # Every sh in use has -nt.
hg_is_as_checked() {
  [ "$hg_dir/checked-$hg_digest" -nt "$1" ] && hg_is_whole "$1" &&
    "$1" serve ${hg_option:+"$hg_option"} --version </dev/null >/dev/null 2>&1;
};

hg_absent() { hg_say absent "$(uname -s)" "$(uname -m)"; };

hg_cached() {
  hg_digest=$1; hg_size=$2; hg_option=$3; shift 3;
  for hg_place; do
    hg_choose "$hg_place";
    hg_file=$hg_dir/helper-$hg_digest;
    if hg_is_ours && hg_is_as_checked "$hg_file"; then exec "$hg_file" serve ${hg_option:+"$hg_option"}; fi;
    if hg_is_ours && hg_is_intact "$hg_file"; then exec "$hg_file" serve; fi;
  done;
  hg_absent;
};

hg_installed() {
  for hg_file; do
    if hg_file=$(command -v "$hg_file") && "$hg_file" --version </dev/null >/dev/null; then exec "$hg_file" serve; fi;
  done;
  hg_absent;
};

hg_fail() { rm -f "$hg_part" "$hg_part.whole" 2>/dev/null; hg_say failed "$hg_dir: ${1##*: }"; };

# The reply names those of the further arguments that are programs here.
hg_prepare() {
  hg_choose "$1"; hg_part=$hg_dir/part-$2;
  trap 'rm -f "$hg_part" "$hg_part.whole" 2>/dev/null' EXIT; trap 'exit 1' HUP PIPE TERM;
  if ! hg_why=$(umask 077; mkdir -p "$hg_dir" 2>&1); then hg_fail "$hg_why";
  elif ! hg_is_ours; then hg_fail "it belongs to another user";
  elif ! hg_why=$(umask 077; { echo '#!/bin/sh' | cat >"$hg_part" && chmod 700 "$hg_part"; } 2>&1); then hg_fail "$hg_why";
  elif ! "$hg_part" </dev/null 2>/dev/null; then hg_fail "it is mounted noexec";
  else hg_say prepared "$(shift 2; for hg_file; do command -v "$hg_file" >/dev/null && printf %s, "$hg_file"; done)" "$hg_part";
  fi;
};

# Whatever cannot be stored is still read, or it would be taken for commands.
hg_receive() {
  hg_say send;
  if hg_why=$(head -c "$1" | { cat 2>&1 >"$hg_part" || { cat >/dev/null; false; }; }); then hg_say received;
  else hg_fail "$hg_why";
  fi;
};

hg_unpack() {
  if hg_why=$(umask 077; { "$1" -dc <"$hg_part" >"$hg_part.whole" && chmod 700 "$hg_part.whole" &&
    mv -f "$hg_part.whole" "$hg_part"; } 2>&1); then hg_say received;
  else hg_fail "$hg_why";
  fi;
};

# The two newest other helpers stay for a week, since other controllers may use this account.
# shellcheck disable=SC2012 # These names are hexadecimal.
hg_clear_old() (
  cd "$hg_dir" || exit;
  ls -t -d helper-* | sed 1,3d | while read -r hg_file; do rm -f "$hg_file"; done;
  find . -type f \( -name 'helper-*' -mtime +6 -o -name 'part-*' -mmin +60 \) -exec rm -f {} \; ;
  for hg_file in checked-*; do [ -e "helper-${hg_file#checked-}" ] || rm -f "$hg_file"; done;
);

hg_install() {
  if ! hg_is_intact "$hg_part"; then hg_fail "the helper arrived damaged, or cannot run on this system";
  elif ! hg_why=$(mv -f "$hg_part" "$hg_dir/helper-$hg_digest" 2>&1); then hg_fail "$hg_why";
  else
    hg_clear_old </dev/null >/dev/null 2>&1;
    trap - EXIT HUP PIPE TERM;
    exec "$hg_dir/helper-$hg_digest" serve;
  fi;
};
