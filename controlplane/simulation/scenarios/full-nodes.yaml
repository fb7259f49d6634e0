name: full-nodes
description: The provider's limit is far off but the nodes fill up, so the order of growth and placement matters.
duration: 30m
provider: {max_cpu: 200}
nodes: [{name: node, count: 4}]
tenants: [{name: shop}, {name: media}, {name: research}]
services:
  - name: storefront
    tenant: shop
    pod_rps: 200
    load: {rate: 1000, spikes: [{at: 10m, duration: 10m, factor: 3}]}
  - name: thumbnails
    count: 2
    tenant: media
    pod_rps: 20
    load: {rate: 80, spikes: [{at: 10m, duration: 10m, factor: 4}]}
requests:
  - {name: sweep, tenant: research, count: 4, every: 2m, cpu: 2, duration: 2m}
