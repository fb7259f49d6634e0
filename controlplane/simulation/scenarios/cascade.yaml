name: cascade
description: The nodes of one zone report pressure, then fail one after another.
shows: {role: E, outcome: good_share}
duration: 45m
nodes:
  - {name: east, count: 3, zone: east, cpu: 16}
  - {name: west, count: 3, zone: west}
  - {name: north, count: 3, zone: north}
tenants: [{name: shop}]
services:
  - {name: api, count: 3, tenant: shop, min_replicas: 2, load: {rate: 220}}
faults:
  - {kind: cascade, at: 20m, nodes: [east-1, east-2, east-3], every: 1m, warning: 6m}
