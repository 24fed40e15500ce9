#!/bin/sh
# before-read: keeps environment files from being read at all.
case ${HOOKGATE_PATH##*/} in
    *.example | *.sample | *.template) ;;
    .env | .env.*) echo '{"decision": "deny", "reason": "This file holds secrets; .env.example lists its names"}' ;;
esac
