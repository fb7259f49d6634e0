name: flood
description: One tenant floods a small cluster with batch work, while two others have deadlines to meet.
shows: {role: C, outcome: on_time_share}
duration: 90m
nodes: [{name: node, count: 3}]
tenants: [{name: research}, {name: finance, weight: 2}, {name: media}]
requests:
  - {name: sweep, tenant: research, count: 90, every: 2s, cpu: 2, duration: 6m}
  - {name: report, tenant: finance, at: 3m, count: 25, every: 2m, cpu: 2, duration: 3m, deadline: 10m}
  - {name: render, tenant: media, at: 5m, count: 4, every: 12m, cpu: 6, duration: 5m, deadline: 25m}
