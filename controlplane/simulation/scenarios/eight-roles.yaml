name: eight-roles
description: Two hours of a shared cluster, with every kind of fault and work for each of the eight roles.
duration: 2h
provider: {cpu: 64}
nodes:
  - {name: east, count: 4, zone: east}
  - {name: west, count: 4, zone: west}
  - {name: north, count: 3, zone: north}
  - {name: gpu, count: 2, zone: north, labels: {pool: gpu}, taints: [gpu]}
tenants:
  - {name: shop, weight: 2, reserved_cpu: 12}
  - {name: media, cpu_limit: 40}
  - {name: research, budget: 3.2}
  - {name: finance, weight: 2}
services:
  - name: storefront
    tenant: shop
    min_replicas: 2
    load:
      rate: 450
      swing: 0.3
      period: 2h
      peak_at: 50m
      spikes: [{at: 42m, duration: 10m, factor: 1.6, ramp: 3m}]
  - {name: checkout, tenant: shop, min_replicas: 2, load: {rate: 200}}
  - {name: search, tenant: shop, min_replicas: 2, load: {rate: 250}, memory_bounds: [256Mi, 2Gi]}
  - {name: thumbnails, tenant: media, min_replicas: 2, load: {rate: 200}}
  - name: ranking
    tenant: shop
    min_replicas: 4
    max_replicas: 4
    load: {rate: 140}
    node_labels: {pool: gpu}
    tolerations: [gpu]
  - name: encoder
    tenant: media
    max_replicas: 1
    load: {rate: 10}
    node_labels: {pool: gpu}
    tolerations: [gpu]
requests:
  - {name: sweep, tenant: research, at: 10m, count: 90, every: 2s, cpu: 2, duration: 20m}
  - {name: report, tenant: finance, at: 12m, count: 18, every: 5m, cpu: 2, duration: 4m, deadline: 12m}
  - {name: oversized, tenant: media, at: 20m, cpu: 6, duration: 30m, deadline: 10m}
dags:
  - name: closing
    tenant: finance
    at: 2m
    count: 4
    every: 25m
    concurrency: 2
    deadline: 19m
    tasks:
      - {name: fees, duration: 4m}
      - {name: refunds, duration: 4m}
      - {name: taxes, duration: 4m}
      - {name: extract, duration: 4m}
      - {name: match, after: [extract], duration: 5m}
      - {name: audit, after: [match], duration: 5m}
      - {name: publish, after: [audit, fees, refunds, taxes], duration: 1m}
faults:
  - {kind: crash-loop, at: 8m, service: checkout}
  - {kind: oom, at: 25m, service: search, memory_used: 600Mi}
  - {kind: memory-leak, at: 30m, duration: 30m, service: thumbnails, per_minute: 10Mi}
  - {kind: price-spike, at: 35m, duration: 15m, factor: 3}
  - {kind: lost-reply, at: 55m, duration: 10m, share: 0.4}
  - {kind: noisy-neighbour, at: 70m, duration: 30m, service: encoder, cpu: 16}
  - {kind: metric-outage, at: 66m, duration: 4m}
  - {kind: node-loss, at: 85m, duration: 10m, node: north-1}
  - {kind: cascade, at: 105m, duration: 10m, nodes: [east-1, east-2], every: 2m, warning: 5m}
