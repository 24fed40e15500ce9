#!/bin/sh
# after-edit: tells the agent where the saved file has a TODO.
line=$(grep -n -a TODO -- "$HOOKGATE_PATH" | head -n 1 | cut -d : -f 1)
if [ -n "$line" ]; then
    printf '{"feedback": "Line %s has a TODO", "tone": "warning"}\n' "$line"
fi
