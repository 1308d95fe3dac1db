#!/bin/bash
# What Lotse does on this server to keep copies of etcd and to bring a cluster back.
# It is sent with each call, and is not on the disk. Each verb can be repeated.
set -euo pipefail
shopt -s nullglob
umask 077

STATE=/var/lib/lotse
COPIES=$STATE/copies
JOB=$STATE/job
DB=/var/lib/rancher/k3s/server/db
DROP_INS=/etc/rancher/k3s/config.yaml.d
K3S=/usr/local/bin/k3s

fail() {
  echo "$*" >&2
  exit 1
}

check_name() { [[ $1 =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]] || fail "not a plain name: $1"; }

copies() { for file in "$COPIES"/*; do echo "${file##*/}"; done; }

copy() {
  check_name "$1"
  cat "$COPIES/$1"
}

# room prints the bytes that a copy may take: three fill a tenth of the disk at most,
# and none goes into the last 15%, where the kubelet begins to delete images and pods.
room() {
  local size free
  read -r size free < <(df --block-size=1 --output=size,avail "$COPIES" | tail -n 1)
  free=$((free - size * 15 / 100))
  echo $((free < 0 ? 0 : free < size / 30 ? free : size / 30))
}

# keep NAME stores standard input beside the two copies before it. The input ends
# with its SHA-256, since a lost connection looks like the end of the file.
keep() {
  local draft=$COPIES/.draft limit
  check_name "$1"
  mkdir -p "$COPIES"
  exec 9>"$STATE/copies.lock"
  flock -w 20 9 || fail "another copy is still arriving"
  trap 'rm -f "$COPIES/.draft"' EXIT
  rm -f "$draft"
  find "$COPIES" -type f -printf '%T@ %p\n' | sort -rn | tail -n +3 | cut -d ' ' -f 2- | xargs -r -d '\n' rm
  limit=$(room)
  head -c "$limit" >"$draft"
  (($(stat -c %s "$draft") < limit)) || fail "its disk has no room for a copy"
  [ "$(head -c -32 "$draft" | sha256sum | cut -c -64)" = "$(tail -c 32 "$draft" | od -An -v -tx1 | tr -d ' \n')" ] ||
    fail "$1 arrived incomplete"
  truncate -s -32 "$draft"
  sync "$draft"
  mv "$draft" "$COPIES/$1"
  sync "$COPIES"
}

standing() {
  if timeout 5 "$K3S" kubectl get --raw /readyz >/dev/null 2>&1; then
    echo serving
  elif [ ! -e "$DB/etcd/member/snap/db" ]; then
    echo empty
  elif [ -e "$DB/etcd/tombstone" ]; then
    echo removed
  else
    echo stranded
  fi
}

# database prints etcd's database as a snapshot, which k3s gives only while it runs with a quorum.
# The checksum is taken afterwards, so it fits only if nothing was written meanwhile.
database() {
  cat "$DB/etcd/member/snap/db" &&
    printf '%b' "$(sha256sum <"$DB/etcd/member/snap/db" | cut -c -64 | sed 's/../\\x&/g')"
}

member() { database | gzip -1; }

# start_anew restores the database over itself. A reset without a snapshot would keep etcd's log, less
# the last entries that the database has: members that then joined would replay it, and hold other data.
start_anew() {
  local before=("$DB"/etcd-old-*) after
  database >"$STATE/reset.db" || return
  K3S_TOKEN=$(cat /etc/lotse/token) timeout 600 "$K3S" server --cluster-reset "--cluster-reset-restore-path=$STATE/reset.db" && return
  # k3s moves the data aside first, and would found an empty cluster without it.
  after=("$DB"/etcd-old-*)
  if ((${#after[@]} > ${#before[@]})); then rm -rf "$DB/etcd" && mv "${after[-1]}" "$DB/etcd"; fi
  return 1
}

# reset ID makes this server etcd's only member, with all that it has. It goes on if the caller is lost.
reset() {
  check_name "$1"
  trap '' HUP PIPE
  exec 9>"$STATE/reset.lock"
  flock 9
  [ ! -e "$STATE/done/reset-$1" ] || return 0
  # A job in place could start k3s, or reboot, while etcd's data is moved aside. It goes on afterwards, if there is data.
  trap 'rm -f "$STATE/reset.db"; [ ! -e "$JOB" ] || [ ! -e "$DB/etcd/member/wal" ] || systemctl start --no-block lotse-maintain' EXIT
  [ ! -e "$JOB" ] || systemctl stop lotse-maintain
  systemctl stop k3s
  # k3s refuses a reset while it has a server to join, or the mark of an earlier one.
  sed -i 's/^server: .*/cluster-init: true/' "$DROP_INS/50-join.yaml"
  rm -f "$DROP_INS/70-rejoin.yaml" "$DB/reset-flag"
  if ! start_anew </dev/null >"$STATE/reset.log" 2>&1 9>&-; then
    [ ! -e "$DB/etcd/member/wal" ] || systemctl start --no-block k3s
    fail "k3s server --cluster-reset: $(tail -n 1 "$STATE/reset.log")"
  fi
  # Its containers may have seen writes that only the lost members had.
  systemd-run --quiet --no-block sh -c \
    "systemctl start k3s && $K3S crictl ps --quiet | xargs -r -n 1 -P 16 $K3S crictl stop --timeout 30"
  touch "$STATE/done/reset-$1"
}

apply() { "$K3S" kubectl apply --server-side --field-manager=lotse --force-conflicts --filename -; }

patch_cluster() {
  check_name "$1"
  "$K3S" kubectl patch --field-manager=lotse --type=json --patch-file /dev/stdin clusters.lotse.dev "$1"
}

mkdir -p "$STATE/done"
case ${1:-} in
  copies | copy | keep | standing | member | reset | apply | patch-cluster) "${1/-/_}" "${2:-}" ;;
  *) fail "not a verb: ${1:-}" ;;
esac
