name: noisy-neighbour
description: One tenant's pod burns far more CPU than it asked for, and slows the services that share its node.
shows: {role: F, outcome: good_share}
duration: 1h
nodes:
  - {name: shared, labels: {pool: shared}}
  - {name: node, count: 2}
tenants: [{name: shop}, {name: media}]
services:
  - {name: api, count: 2, tenant: shop, min_replicas: 5, max_replicas: 5, load: {rate: 185}}
  - {name: encoder, tenant: media, max_replicas: 1, load: {rate: 5}, node_labels: {pool: shared}}
faults:
  - {kind: noisy-neighbour, at: 10m, service: encoder, cpu: 16}
