#!/bin/sh
# Refuses anything but queries on a remote database, and migrations or seeds aimed at staging or production.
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

has() { printf '%s\n' "$1" | grep -Eiq -e "$2"; }

is_remote() {
    servers=$(printf '%s\n' "$1" | grep -Eo -e '( -h ?|--host[= ]|(PGHOST|MYSQL_HOST|host)=|://)[^ ,]+' || true)
    [ -n "$servers" ] && printf '%s\n' "$servers" | grep -Evq -e '(localhost|127\.0\.0\.1|::1]?)([:/]|$)|[ =]/|:///'
}

check() {
    step=" $* "
    if has "$step" '[ /](psql|mysql|mariadb|mongosh) ' && is_remote "$step"; then
        # The statement may arrive through a pipe or a here-document, so the whole command is searched.
        writes='insert|update|delete|drop|truncate|alter|create|grant|revoke|replace|merge|copy|call'
        if has "$steps" "(^|[^a-z_])($writes)(one|many|database)?([^a-z_]|\$)" || has "$step" ' (-f|--file|<[^<])'; then
            deny "Only queries may run on a remote database; ask a person to make the change"
        fi
    fi
    case ${1-} in git | grep | rg | cat | ls | echo) return 0 ;; esac
    if has "$step" '[ :](migrate|migration|seed)[ :]' && has "$steps" '(^|[^a-z])(staging|prod|production)([^a-z]|$)'; then
        deny "Migrations and seeds reach staging and production through a release, not from here"
    fi
}

while read -r step; do
    # shellcheck disable=SC2086 # The step is meant to be split into words.
    check $step
done <<END
$steps
END
echo '{"decision": "approve"}'
