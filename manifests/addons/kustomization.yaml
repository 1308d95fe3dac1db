# Hetzner's controllers, with the values for a private network in fsn1. Patch the
# three that are marked "per cluster" to match yours.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ccm.yaml
  - csi.yaml
