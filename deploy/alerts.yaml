# Example Prometheus rules, for a scrape job named crdtrack. In a PrometheusRule, this is the spec.
# Every web process reports the same figures, so the rules take the max and never the sum.
groups:
  - name: crdtrack
    rules:
      - alert: CrdtrackDown
        expr: absent(up{job="crdtrack"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No crdtrack process gives metrics.
          description: Check the web processes, the database, and whether the scrape token has expired.

      - alert: CrdtrackStreamStale
        expr: max by (stream) (crdtrack_stream_poll_age_seconds - crdtrack_stream_stale_after_seconds) > 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.stream }} is stale, so it verifies no bug and makes readiness unknown."
          description: Run crdtrack doctor. If every stream is stale, check that a worker is running.

      - alert: CrdtrackPollsFailing
        expr: max by (stream) (crdtrack_stream_poll_failing) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Polls of {{ $labels.stream }} have been failing for an hour."
          description: The cause is the stream's problem in /api/v1/streams.

      - alert: CrdtrackBuildsWaiting
        expr: max by (stream) (crdtrack_stream_pending_builds) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has had builds waiting for a scan for two hours."
          description: The cause is each build's problem in /api/v1/builds?state=pending.

      - alert: CrdtrackBuildUnreadable
        expr: max by (stream) (delta(crdtrack_stream_unreadable_builds[12h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A new build of {{ $labels.stream }} is unreadable. Until a later one is scanned, its release verifies no bug."
          description: The cause is the build's problem in /api/v1/builds?state=unreadable.

      - alert: CrdtrackScansSlow
        expr: |
          max by (stream) (
            increase(crdtrack_scan_duration_seconds_sum[6h])
            / increase(crdtrack_scan_duration_seconds_count[6h])
          ) > 300
        labels: {severity: info}
        annotations:
          summary: "Scans of {{ $labels.stream }} take {{ $value | humanizeDuration }} on average."
          description: Check the link to the registry, and the workers' CPU.

      - alert: CrdtrackRegressionsOpen
        expr: max by (release) (crdtrack_open_regressions) > 0
        for: 3d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.release }} has had open regressions for three days."
          description: Run crdtrack failures.

      - alert: CrdtrackOutboxStuck
        expr: max by (destination) (crdtrack_outbox_oldest_age_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A message for {{ $labels.destination }} has waited {{ $value | humanizeDuration }}."
          description: Run crdtrack webhook deliveries.

      - alert: CrdtrackDeadLetters
        expr: max by (destination) (crdtrack_outbox_dead_letters) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} messages for {{ $labels.destination }} were given up on."
          description: Mend the receiver, then run crdtrack webhook replay.

      - alert: CrdtrackJobsSetAside
        expr: max(crdtrack_set_aside_jobs) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs keep failing, and are set aside."
          description: Run crdtrack job list.

      - alert: CrdtrackBugzillaErrors
        expr: max by (kind) (increase(crdtrack_bugzilla_errors_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Calls to Bugzilla keep failing: {{ $labels.kind }}."
          description: Run crdtrack doctor.

      - alert: CrdtrackJiraErrors
        expr: max by (kind) (increase(crdtrack_jira_errors_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Calls to Jira keep failing: {{ $labels.kind }}."
          description: Run crdtrack doctor.

      - alert: CrdtrackMirrorOld
        expr: max(crdtrack_bugzilla_mirror_age_seconds) > 3600 or max(crdtrack_jira_mirror_age_seconds) > 3600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A tracker has not been read for an hour.
          description: Run crdtrack doctor, and check that a worker is running.
