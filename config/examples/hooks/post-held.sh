#!/bin/sh
# Posts a question that is held for the operator to a chat's webhook. It needs jq and curl. In the host policy:
#
#   [[hook]]
#   id = "chat"
#   event = "held"
#   run = "./post-held.sh https://chat.example.com/hooks/ops"
#
# The account can read the policy, so give it a webhook that can only post.
set -eu

jq -c '{text: "\(.account) asks: \(.command // .op)\n\(.reason)\nTo allow it once: \(.approve)"}' |
    curl --silent --show-error --fail --max-time 5 --output /dev/null \
        --header 'Content-Type: application/json' --data-binary @- --url "$1"
