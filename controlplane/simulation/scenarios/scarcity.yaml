name: scarcity
description: Services and batch work together want more than the provider has, so it matters who goes first.
duration: 1h
provider: {max_cpu: 36}
nodes: [{name: node, count: 6}]
tenants: [{name: shop}, {name: media}, {name: research}]
services:
  - name: storefront
    tenant: shop
    pod_rps: 200
    load: {rate: 1000, spikes: [{at: 10m, duration: 10m, factor: 3}, {at: 40m, duration: 10m, factor: 3}]}
  - name: thumbnails
    count: 2
    tenant: media
    pod_rps: 20
    load: {rate: 80, spikes: [{at: 10m, duration: 10m, factor: 4}, {at: 40m, duration: 10m, factor: 4}]}
requests:
  - {name: sweep, tenant: research, count: 25, every: 2m, cpu: 2, duration: 4m}
