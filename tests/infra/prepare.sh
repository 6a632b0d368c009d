#!/usr/bin/env bash
# Installs the tools that `make test-infra` needs, and builds the image. Run it as root, on Debian.
# BASE_IMAGE names a base to pull. Without it one is bootstrapped, so no registry is needed.
# Where overlay mounts are refused, set driver = "vfs" in /etc/containers/storage.conf.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools="$PWD/build/infra"
export BUILDAH_ISOLATION=chroot

if ! command -v buildah >/dev/null || ! command -v debootstrap >/dev/null; then
  apt-get update -qq && apt-get install -qq --yes buildah debootstrap
fi
[ -x "$tools/bin/kube-apiserver" ] || micromamba create --yes --quiet --prefix "$tools" --channel conda-forge \
  etcd kubernetes-server kubernetes-client kustomize docker-compose seaweedfs postgresql

# MLServer, which is KServe's runtime for MLflow models, needs Python 3.12. A test fills this.
[ -x build/mlserver/bin/pip ] || micromamba create --yes --quiet --prefix "$PWD/build/mlserver" --channel conda-forge \
  python=3.12 pip

base="${BASE_IMAGE:-localhost/expertbank-base}"
if [ -z "${BASE_IMAGE:-}" ] && ! buildah inspect --type image "$base" >/dev/null 2>&1; then
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  debootstrap --variant=minbase --include=ca-certificates bookworm "$root" >/dev/null
  micromamba create --yes --quiet --always-copy --prefix "$root/opt/python" --relocate-prefix /opt/python \
    --channel conda-forge "python=$(cat .python-version)"
  buildah config --env PATH=/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" "$base"
fi

options=(--build-arg "BASE_IMAGE=$base" --build-arg "EXPERTBANK_COMMIT=$(git rev-parse HEAD)")
options+=(--build-arg "HF_HUB_DISABLE_XET=${HF_HUB_DISABLE_XET:-0}")
if [ -n "${PIP_CERT:-}" ]; then
  options+=(--volume "$PIP_CERT:/run/ca.pem:ro" --build-arg PIP_CERT=/run/ca.pem --build-arg SSL_CERT_FILE=/run/ca.pem)
fi
buildah build --file infra/Dockerfile --tag localhost/expertbank:test "${options[@]}" .
