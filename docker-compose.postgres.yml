# docker compose -f docker-compose.yml -f docker-compose.postgres.yml up. See docs/compose.md.
x-client: &client
  environment:
    ITCQ_DB: postgresql://itcq@postgres/itcq
    # Not in the URL, so that any character will do.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password, and put it in .env}
  depends_on:
    postgres:
      condition: service_healthy

services:
  init: *client
  worker: *client
  report: *client

  postgres:
    image: postgres:18
    user: postgres
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: itcq
      POSTGRES_PASSWORD: *password
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on its socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=itcq]
      interval: 2s
      retries: 60
    volumes:
      - postgres:/var/lib/postgresql

volumes:
  postgres:
