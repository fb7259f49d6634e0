# Prometheus alert rules for a scrape job called cloud-orchestrator. docs/api.md describes the metrics.
groups:
  - name: cloud-orchestrator
    rules:
      - alert: CloudOrchestratorUnreachable
        expr: max(up{job="cloud-orchestrator"}) == 0 or absent(up{job="cloud-orchestrator"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cloud Orchestrator cannot be scraped, so none of its other alerts can fire.

      - alert: CloudOrchestratorBlind
        expr: max by (run) (cloud_orchestrator_blind) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Run {{ $labels.run }} cannot trust what it sees, and changes nothing.
          description: The newest row of /decisions/?run={{ $labels.run }} names the cause.

      - alert: CloudOrchestratorStuck
        expr: min by (run) (cloud_orchestrator_observation_age_seconds) > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Run {{ $labels.run }} has not observed its cluster for over two minutes.
          description: Check that a worker serves the control queue.

      - alert: CloudOrchestratorUnknownWrite
        expr: max(cloud_orchestrator_unresolved_write_age_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: The outcome of a write has been unknown for over five minutes, and its resource is blocked.
          description: Look at the resource, then resolve the write at /evidence/.

      - alert: CloudOrchestratorOpenIncident
        expr: max by (run) (cloud_orchestrator_services{attention="incident"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run }} has an incident that needs a person.
          description: The services are listed first at /?run={{ $labels.run }}.

      - alert: CloudOrchestratorNoMetrics
        expr: max by (run) (cloud_orchestrator_services{attention="no_data"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run }} has services with no fresh measurement, which it never shrinks.
