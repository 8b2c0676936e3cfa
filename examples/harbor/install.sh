#!/usr/bin/env bash
# Installs myco in a task's container, from the myco.tgz beside this file. It adds nothing to the task's PATH.
set -euo pipefail
cd "$(dirname "$0")"

# myco gets a Node of its own, since a task may have none, or may be to change the one that it has.
version=v20.20.2
mirror=${NODEJS_ORG_MIRROR:-https://nodejs.org/dist}
machine=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
mkdir -p node
curl --fail --silent --show-error --location --retry 3 --output node.tar.gz \
  "$mirror/$version/node-$version-linux-$machine.tar.gz"
tar --extract --gzip --no-same-owner --strip-components 1 --directory node --file node.tar.gz
rm node.tar.gz

PATH=$PWD/node/bin:$PATH npm install --prefix . --cache .npm --ignore-scripts --no-audit --no-fund ./myco.tgz

cat > myco <<EOF
#!/bin/sh
exec "$PWD/node/bin/node" "$PWD/node_modules/myco/dist/myco.js" "\$@"
EOF
chmod 755 myco
./myco --version
