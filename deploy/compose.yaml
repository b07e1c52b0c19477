# Tailrace on PostgreSQL. It takes TAILRACE_ROOT_TOKEN and POSTGRES_PASSWORD from the environment, or from deploy/.env.
name: tailrace

services:
  tailrace:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      TAILRACE_ROOT_TOKEN: ${TAILRACE_ROOT_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}
      TAILRACE_DB: postgres://tailrace:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/tailrace?sslmode=disable
      # These are passed on if they are set.
      TAILRACE_BASE_PATH:
      TAILRACE_CORS_ORIGINS:
    # Plain HTTP, so for this machine only. deploy/nginx.conf puts TLS in front.
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      postgres:
        condition: service_healthy
    # A shutdown waits up to 20 seconds for requests to finish.
    stop_grace_period: 30s
    ulimits:
      nofile: 131072
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: tailrace
      POSTGRES_DB: tailrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tailrace]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
