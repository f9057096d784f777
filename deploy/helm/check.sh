#!/usr/bin/env bash
# Installs the chart in both modes into a throwaway control plane on loopback,
# and checks the pods that its controllers create under the "restricted" pod
# security standard. There is no node, so no pod starts.
# Needs helm, kubectl, etcd, kube-apiserver, kube-controller-manager and openssl.
set -euo pipefail

chart=$(cd "$(dirname "$0")/tfbump" && pwd)
port=${PORT:-26440} # and the next two
work=$(mktemp -d)
pids=()
cleanup() {
  status=$?
  kill -KILL "${pids[@]}" || true
  wait
  [ "$status" = 0 ] || tail -n 5 "$work"/*.log
  rm -rf "$work"
}
trap 'cleanup 2>/dev/null' EXIT
cd "$work"
export KUBECONFIG=$work/kubeconfig

start() {
  "$@" >"$1.log" 2>&1 &
  pids+=($!)
}

# expect TEXT COMMAND... waits for the command to print the text.
expect() {
  local want=$1 got
  shift
  for _ in $(seq 180); do
    got=$("$@" 2>&1) && [ "$got" = "$want" ] && return
    sleep 1
  done
  echo "$*: got '$got', want '$want'"
  return 1
}

token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
openssl genrsa -out accounts.key 2048 2>/dev/null
etcd=http://127.0.0.1:$((port + 1)) peer=http://127.0.0.1:$((port + 2))
start etcd --data-dir data --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
  --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
start kube-apiserver --etcd-servers "$etcd" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
  --secure-port "$port" --cert-dir certs --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
  --token-auth-file tokens.csv --authorization-mode RBAC --service-account-issuer tfbump-check \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
expect certs/apiserver.crt ls certs/apiserver.crt
{
  kubectl config set-cluster check --server "https://127.0.0.1:$port" --certificate-authority certs/apiserver.crt
  kubectl config set-credentials admin --token "$token"
  kubectl config set-context check --cluster check --user admin --namespace tfbump
  kubectl config use-context check
} >/dev/null
kubectl() { command kubectl --cache-dir "$work/cache" "$@"; }
expect ok kubectl get --raw /readyz
start kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --controllers deployment,replicaset,job,serviceaccount

kubectl create namespace tfbump
kubectl label namespace tfbump pod-security.kubernetes.io/enforce=restricted
values=(--set "image.repository=registry.example.com/tfbump,image.tag=dev,secretName=tfbump,config.repositories={acme/*}")
pods() { kubectl get pods -l "app.kubernetes.io/instance=$1" --sort-by .metadata.name -o "jsonpath=$2"; }

helm lint --strict "$chart" "${values[@]}"
helm install daemon "$chart" "${values[@]}" \
  --set cache.persistent=true,sshSecretName=ssh,ingress.host=tfbump.example.com,ingress.tlsSecretName=tls
expect "daemon true" pods daemon '{.items[*].spec.containers[0].args[0]} {.items[*].spec.containers[0].securityContext.readOnlyRootFilesystem}'

helm install sharded "$chart" "${values[@]}" \
  --set mode=cronjob,cronjob.shards=3,config.timezone=Europe/Berlin --set 'config.schedule=@every 15m'
kubectl create job --from cronjob/sharded-tfbump now
expect "0 1 2" pods sharded '{.items[*].metadata.annotations.batch\.kubernetes\.io/job-completion-index}'

# A failed shard leaves the others running.
kubectl patch pod "$(pods sharded '{.items[1].metadata.name}')" --subresource status -p '{"status":{"phase":"Failed"}}'
expect "1 2" kubectl get job now -o 'jsonpath={.status.failedIndexes} {.status.active}'

for release in daemon sharded; do
  helm get manifest "$release" | kubectl apply --server-side --force-conflicts --dry-run=server --validate=strict -f -
done
echo "The chart passed."
