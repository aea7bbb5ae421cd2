# crdtrack on PostgreSQL, on one machine. See docs/guides/run-the-service.md.
name: crdtrack

x-crdtrack: &crdtrack
  build: ..
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  volumes:
    - ./crdtrack.yaml:/etc/crdtrack/crdtrack.yaml:ro
    - ./files:/etc/crdtrack-files:ro
  env_file: [.env]  # Also for CRDTRACK_JIRA_TOKEN, CRDTRACK_BUGZILLA_API_KEY and the webhooks' secrets.
  environment:
    CRDTRACK_LOG_FORMAT: json

x-long-running: &long-running
  <<: *crdtrack
  restart: unless-stopped
  stop_grace_period: 10m  # SIGTERM lets the job in hand finish.
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: crdtrack
      POSTGRES_PASSWORD: ${CRDTRACK_DATABASE_PASSWORD:?choose one, and keep it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that runs during the first start's setup does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crdtrack]
      interval: 5s
      retries: 20

  migrate:
    <<: *crdtrack
    command: [db, upgrade]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *long-running
    command: [serve, --host, 0.0.0.0, --port, "8080", --no-worker]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8080/readyz")
      start_period: 30s

  worker:
    <<: *long-running
    command: [worker]
    deploy: {replicas: 2}

volumes:
  postgres:
