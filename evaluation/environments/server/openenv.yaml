# VitaScale's manifest. The product's image serves it with `serve --envs`, under /env/vitascale.
spec_version: 1
name: vitascale
version: 0.2.0
type: space
runtime: fastapi  # OpenEnv's name for an ASGI application
app: evaluation.environments.server:application
port: 18765
validation:
  reward:
    range: [-1.2, 0.6]
    oracle_tolerance: 0.0
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 2048
    episode_timeout_s: 60.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [autoscaling, simulation]
