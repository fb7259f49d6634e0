name: quiet-night
description: Load falls to a third and returns. The provider should not hold the peak's capacity all night.
shows: {role: B, outcome: provider_cost}
duration: 3h
tick: 30s
nodes: [{name: node, count: 5}]
tenants: [{name: shop}, {name: finance, reserved_cpu: 4}]
services:
  - {name: storefront, tenant: shop, load: {rate: 700, swing: 0.5, period: 3h}}
requests:
  - {name: report, tenant: finance, at: 20m, count: 6, every: 25m, cpu: 3, duration: 8m, deadline: 10m}
