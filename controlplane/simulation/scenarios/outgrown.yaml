name: outgrown
description: One service outgrows its memory, and another's load ramps up faster than pods start.
shows: {role: D, outcome: good_share}
duration: 1h
nodes: [{name: node, count: 6}]
tenants: [{name: shop}]
services:
  - name: storefront
    tenant: shop
    load: {rate: 400, spikes: [{at: 20m, duration: 15m, factor: 2.5, ramp: 5m}]}
  - {name: search, tenant: shop, load: {rate: 150}, memory_bounds: [256Mi, 2Gi]}
faults:
  - {kind: oom, at: 35m, service: search, memory_used: 700Mi}
