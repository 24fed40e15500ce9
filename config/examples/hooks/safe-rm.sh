#!/bin/sh
# Refuses rm on the root, a home or a system directory, and recursive rm of a bare wildcard.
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

check() {
    while [ $# -gt 0 ]; do
        case $1 in sudo | env | command | time | *=*) shift ;; *) break ;; esac
    done
    case ${1-} in rm | */rm) shift ;; *) return 0 ;; esac
    recursive=false
    for word; do
        case $word in --recursive | -[rR]* | -[!-]*[rR]*) recursive=true ;; esac
    done
    for word; do
        case $word in
            '*' | './*' | '.*' | '../*') if $recursive; then deny "Name what to remove, rather than $word"; fi ;;
        esac
        path=${word%/\*}
        # shellcheck disable=SC2016 # The command's own, unexpanded words are meant.
        case ${path%/} in
            '' | / | '~' | '$HOME' | '${HOME}' | "$HOME" | /root | /home | /Users | /opt | /srv | /tmp | /var | /var/lib | /var/log)
                deny "$word is the root, a home or a system directory; name something inside your project"
                ;;
            /home/*/* | /Users/*/*) ;;
            /home/* | /Users/* | /bin* | /boot* | /dev | /etc* | /lib* | /proc* | /sbin* | /sys* | /usr*)
                deny "$word is a home or belongs to the system; name something inside your project"
                ;;
        esac
    done
}

while read -r step; do
    # shellcheck disable=SC2086 # The step is meant to be split into words.
    check $step
done <<END
$steps
END
echo '{"decision": "approve"}'
