#!/bin/sh
# before-edit: refuses a plan that touches a lockfile. Its `match` in policy.toml says which files those are.
echo '{"decision": "deny", "reason": "A lockfile is generated; have the package manager update it"}'
