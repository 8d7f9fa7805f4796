# Prometheus alert rules for Holdfast. They expect the scrape job to be named "holdfast".
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDown
        expr: up{job="holdfast"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Holdfast at {{ $labels.instance }} cannot be scraped."

      - alert: HoldfastUnhealthy
        expr: holdfast_healthy == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Holdfast cannot make requests durable."

      - alert: HoldfastTurningRequestsAway
        expr: sum without (reason) (increase(holdfast_requests_total{outcome="unavailable"}[10m])) > 0
        labels:
          severity: critical
        annotations:
          summary: "Requests to {{ $labels.source }} were answered 503."

      - alert: HoldfastSourceSilent
        expr: holdfast_source_silence_seconds > (holdfast_source_expect_every_seconds > 0)
        labels:
          severity: warning
        annotations:
          summary: "Source {{ $labels.source }} has received no event for {{ $value | humanizeDuration }}."

      - alert: HoldfastSourceRejecting
        expr: holdfast_troubles{type="source.rejecting"} > 0
        labels:
          severity: critical
        annotations:
          summary: "Source {{ $labels.subject }} is rejecting requests."

      - alert: HoldfastDestinationDown
        expr: holdfast_troubles{type="destination.down"} > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Destination {{ $labels.subject }} is down."

      - alert: HoldfastDeadLetters
        expr: holdfast_stored_deliveries{state="dead"} > 0
        labels:
          severity: warning
        annotations:
          summary: "Destination {{ $labels.destination }} has {{ $value }} dead letters."

      - alert: HoldfastBacklogOld
        expr: holdfast_oldest_pending_age_seconds > 900
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A delivery to {{ $labels.destination }} is {{ $value | humanizeDuration }} old."

      - alert: HoldfastFirstAttemptsFailing
        expr: >-
          sum without (attempt, outcome) (increase(holdfast_attempts_total{attempt="first", outcome!="delivered"}[30m]))
          > clamp_min(0.1 * sum without (attempt, outcome) (increase(holdfast_attempts_total{attempt="first"}[30m])), 10)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Over a tenth of first attempts at {{ $labels.destination }} fail."

      - alert: HoldfastLeftPaused
        expr: holdfast_destination_paused == 1
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "Destination {{ $labels.destination }} has been paused for hours."

      - alert: HoldfastUnrouted
        expr: holdfast_unrouted_requests + holdfast_held_deliveries > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Events are stored that no connection will deliver."

      - alert: HoldfastDiskLow
        expr: holdfast_disk_low == 1
        labels:
          severity: critical
        annotations:
          summary: "The data folder is running out of room."

      # Every other trouble, with its own severity. The types left out have a rule above, or pass by themselves.
      - alert: HoldfastTrouble
        expr: >-
          holdfast_troubles{type!~"ingest.unavailable|request.(turned_away|unrouted)|source.rejecting|destination..*|delivery.(dead|held|retrying)|backlog.old|disk.low"} > 0
        for: 5m
        annotations:
          summary: "{{ $labels.type }}: {{ $labels.subject }}. holdfast status says more."

      - alert: HoldfastFsyncSlow
        expr: histogram_quantile(0.99, rate(holdfast_fsync_duration_seconds_bucket[10m])) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Writes take over a second, and providers may time out."
