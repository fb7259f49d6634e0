# There are no default secrets. Make them once:
#   printf 'POSTGRES_PASSWORD=%s\nSECRET_KEY=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 32) > .env
name: cloud-orchestrator

x-product: &product
  build: .
  restart: unless-stopped
  init: true
  environment:
    DATABASE_URL: postgres://orchestrator:${POSTGRES_PASSWORD:?see the top of this file}@postgres:5432/orchestrator
    REDIS_URL: redis://redis:6379/0
    SECRET_KEY: ${SECRET_KEY:?see the top of this file}
    ALLOWED_HOSTS: ${ALLOWED_HOSTS:-}
    BEHIND_TLS: ${BEHIND_TLS:-0}
    RETENTION: ${RETENTION:-}
  volumes:
    - home:/data
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, cloud-orchestrator, worker, --check]
    start_period: 60s

services:
  web:
    <<: *product
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:18765:18765
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:18765/readyz', timeout=5)"]
      start_period: 60s

  # Apart from the other jobs, so that a long search never delays a control loop.
  control:
    <<: *product
    command: [worker, --queue, control]

  jobs:
    <<: *product
    command: [worker, --queue, jobs, --concurrency, "2"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: orchestrator
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of this file}
    volumes:
      - records:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, orchestrator]
      interval: 5s

  # It holds nothing that matters: the database says what is still to be done.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  home:
  records:
