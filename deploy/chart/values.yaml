# Build the Dockerfile, and push it where your cluster can pull it.
image: ""
imagePullSecrets: []

# A Secret of yours, with DATABASE_URL, REDIS_URL and SECRET_KEY. Any other setting may go in it too.
secret: cloud-orchestrator

# The names by which browsers reach the dashboard, and whether a proxy in front of it ends TLS.
hosts: []
behindTls: false
retention: ""  # such as 90d. Empty keeps everything

controller:
  # Empty: the controller has read-only rights, and only advises. Otherwise it runs as the actuator, with a
  # standby, and may write in these namespaces, to the workloads that opt in.
  controlNamespaces: []
  prometheus: ""
  extraArgs: []
  resources:
    requests: {cpu: 250m, memory: 512Mi}

web:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 384Mi}

worker:
  replicas: 1
  resources:
    requests: {cpu: 500m, memory: 1Gi}

# Needs the Prometheus Operator.
alertRules: false
