# Adds to a CUDA development image on Ubuntu what both engines need of the system. It runs as root.
set -eu
exec 2>&1
export DEBIAN_FRONTEND=noninteractive

# In a user namespace there is only root, so apt cannot change to a user of its own.
apt-get -o APT::Sandbox::User=root update
apt-get -o APT::Sandbox::User=root install --yes --no-install-recommends \
  ca-certificates ccache gcc git libc6-dev libgl1 libglib2.0-0 libibverbs1 libnuma1 \
  python3-dev python3-pip python3-venv
rm -rf /var/lib/apt/lists/*
