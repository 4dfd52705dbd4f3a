#!/usr/bin/env bash
# usage: run.sh [LEN]...
# Builds our side as users get it and the peers for this processor, then races them.
# With AVX2=1 our side does not use AVX-512.
set -euo pipefail
cd "$(dirname "$0")"
ours=target flags=
if [[ -n ${AVX2:-} ]]; then
    ours=target/avx2 flags="--cfg disable_dispatch_avx512"
fi
(($#)) || set -- 65536 1048576 16777216
RUSTFLAGS=$flags cargo build --release --target-dir $ours --features ours --bin ours
RUSTFLAGS="-C target-cpu=native" cargo build --release --target-dir target/native --features peers --bin race
target/native/release/race $ours/release/ours "$@"
