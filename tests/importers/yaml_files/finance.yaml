team: main

calendars:
  closed:
    holidays: GB-SCT
    dates: ["2035-12-24", "2035-12-31"]

globals:
  REGION: "NO"

resources:
  ledger: 2

jobs:
  - name: close
    box: {}
    schedule:
      cron: "30 2 * * MON-FRI"
      timezone: Europe/London
      except_on: closed

  - name: Extract
    description: Copies the day's rows.
    tags: [ledger, nightly]
    command: |
      cd /opt/ledger
      ./extract --date "$ROTA_DATE"
    in_box: close
    env:
      CUTOFF: "06:00"
      PORT: "8080"
    secrets: [DB_PASSWORD]
    globals: [REGION]
    timeout: 1800
    retry_delay: 0.5
    resources:
      ledger: 1

  - name: publish
    http:
      method: POST
      url: https://example.com/publish
      body: '{"rows": "all"}'
    condition: s(Extract)
    deadline:
      at: "2035-06-01T06:00:00Z"
    max_late: null

alerts:
  - target: ops@example.com

  - job: publish
    events: [failed, late, too_long]
    limits:
      late: 600
    channel: apprise
    address: on-call
