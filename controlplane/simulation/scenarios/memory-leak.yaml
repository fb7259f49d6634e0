name: memory-leak
description: Every pod of a service leaks at the same rate, so unless someone notices they all die together.
shows: {role: G, outcome: good_share}
duration: 90m
nodes: [{name: node, count: 3}]
tenants: [{name: media}]
services:
  - {name: thumbnails, tenant: media, min_replicas: 6, load: {rate: 200}, memory: 1Gi}
faults:
  - {kind: memory-leak, at: 5m, service: thumbnails, per_minute: 11Mi}
