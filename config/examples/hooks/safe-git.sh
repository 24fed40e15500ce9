#!/bin/sh
# Refuses forced pushes, pushes to protected branches, and changes to remotes.
# It needs jq, and goes into .clawdbot/hooks/. It reads words, where hookgate's own policy follows what a command does.
set -efu

deny() {
    jq -cn --arg reason "$1" '{decision: "deny", reason: $reason}'
    exit 0
}

# One line for each step of the command, with quotes taken off and the spaces inside them turned into commas.
event=$(cat)
steps=$(printf '%s' "$event" | jq -r '[.tool_input.command // .command // ""
    | scan("(?:\"[^\"]*\"|\u0027[^\u0027]*\u0027|[^\\s;&|()\"\u0027])+|[;&|()\n]")
    | if test("\\A[;&|()\n]\\z") then "\n" else gsub("[\"\u0027]"; "") | gsub("\\s"; ",") end] | join(" ")')

directory=$(printf '%s' "$event" | jq -r '.tool_input.workdir // "."')

check_branch() {
    case ${1#refs/heads/} in
        main | master | develop | staging | production) deny "$1 is a protected branch; push another and open a pull request" ;;
    esac
}

check_push() {
    operands=0
    for word; do
        case $word in
            --force* | --mirror | +* | -f* | -[!-]*f*) deny "Forced pushes are refused; add a new commit instead" ;;
            --all) deny "--all reaches protected branches; name the one to push" ;;
            --tags) operands=2 ;;
            -*) ;;
            HEAD) ;;
            *)
                operands=$((operands + 1))
                if [ "$operands" -gt 1 ]; then check_branch "${word##*:}"; fi
                ;;
        esac
    done
    if [ "$operands" -lt 2 ]; then check_branch "$(git -C "$directory" branch --show-current 2>/dev/null)"; fi
}

check() {
    while [ $# -gt 0 ]; do
        case $1 in sudo | env | command | time | *=*) shift ;; *) break ;; esac
    done
    case ${1-} in git | */git) shift ;; *) return 0 ;; esac
    while [ $# -gt 1 ]; do
        case $1 in -C | -c) shift 2 ;; -*) shift ;; *) break ;; esac
    done
    case "${1-} ${2-}" in
        push\ *) shift && check_push "$@" ;;
        "remote add" | "remote remove" | "remote rm" | "remote rename" | "remote set-url")
            deny "Changing remotes is refused; ask a person"
            ;;
    esac
}

while read -r step; do
    # shellcheck disable=SC2086 # The step is meant to be split into words.
    check $step
done <<END
$steps
END
echo '{"decision": "approve"}'
