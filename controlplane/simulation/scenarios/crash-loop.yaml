name: crash-loop
description: Half the pods of a service wedge and keep crashing. Only new pods clear it.
shows: {role: A, outcome: good_share}
duration: 45m
nodes: [{name: node, count: 4}]
tenants: [{name: shop}]
services:
  - {name: checkout, tenant: shop, min_replicas: 8, max_replicas: 12, load: {rate: 320}}
faults:
  - {kind: crash-loop, at: 10m, service: checkout}
