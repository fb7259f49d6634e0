name: pipelines
description: DAGs with two slots each, which meet their deadline only if the long chain starts first.
shows: {role: H, outcome: on_time_share}
duration: 2h
jitter: 0.3
nodes: [{name: node, count: 2}]
tenants: [{name: finance}]
dags:
  - name: closing
    tenant: finance
    count: 12
    every: 8m
    concurrency: 2
    deadline: 18m
    tasks:
      - {name: fees, duration: 4m}
      - {name: refunds, duration: 4m}
      - {name: taxes, duration: 4m}
      - {name: extract, duration: 4m}
      - {name: match, after: [extract], duration: 6m}
      - {name: audit, after: [match], duration: 6m}
      - {name: publish, after: [audit, fees, refunds, taxes], duration: 1m}
