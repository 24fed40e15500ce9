#!/bin/sh
# before-delete: keeps every directory named data in the project, what is in it, and what holds it.
keep() {
    echo '{"decision": "deny", "reason": "Data directories are kept; a person removes them by hand"}'
    exit 0
}

case /${HOOKGATE_PATH#"$HOOKGATE_PROJECT"/} in
    */data/*) keep ;;
esac
if [ -n "$(find "$HOOKGATE_PATH" -type d -name data -prune | head -n 1)" ]; then keep; fi
