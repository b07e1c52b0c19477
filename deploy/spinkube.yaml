# Tailrace on SpinKube. The replicas share one PostgreSQL database. See docs/deploy.md.
apiVersion: core.spinkube.dev/v1alpha1
kind: SpinApp
metadata:
  name: tailrace
spec:
  # Where you pushed spin-postgres.toml.
  image: registry.example.com/tailrace:0.1.0
  executor: containerd-shim-spin
  replicas: 2
  variables:
    - name: database_url
      valueFrom:
        secretKeyRef: { name: tailrace, key: database-url }
    - name: root_token
      valueFrom:
        secretKeyRef: { name: tailrace, key: root-token }
  checks:
    readiness:
      httpGet:
        path: /health
